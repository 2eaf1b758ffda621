"""The benchmarks that are known by name, as plain data."""

from collections.abc import Mapping
from typing import NamedTuple


class Layout(NamedTuple):
    """One way in which a benchmark lies on disk. `files` has the names that each option's file may have.

    Names may hold wildcards, and their case does not count. The first option's file is searched for, and the others
    are relative to its folder. A folder of images may also be an archive with that name.
    """

    files: Mapping[str, tuple[str, ...]]
    needs: tuple[str, ...] = ()  # more files, relative to the first option's
    aligned: bool = False  # its images are crops or come with landmarks, so no detector runs on them
    telling: bool = True  # the first file alone shows that the benchmark is meant


class Benchmark(NamedTuple):
    """`pairs` and `first_image` tell its pair list from any other. One without layouts has only each model's files."""

    name: str
    title: str
    protocol: str
    headline: tuple[str, ...]
    paper: str
    source: str
    layouts: tuple[Layout, ...]
    pairs: int = 0
    first_image: str = ""

    def size_notes(self, pairs: int) -> list[str]:
        """Says so if a set that bears its name is not the whole of it."""
        is_whole = self.pairs in (0, pairs)
        return [] if is_whole else [f"{self.title} has {self.pairs:,} pairs, but this set has {pairs:,}."]


def _crops(name: str) -> Layout:
    """InsightFace's .bin file, or the folder that AdaFace or CVLface makes of it."""
    return Layout({"pairs": (f"{name}.bin", name)}, aligned=True)


def _cfp(views: str) -> Benchmark:
    return Benchmark(
        f"cfp_{views.lower()}",
        f"CFP-{views}",
        "pairs",
        ("accuracy",),
        "Sengupta et al., Frontal to Profile Face Verification in the Wild, WACV 2016",
        "http://www.cfpw.io",
        (
            _crops(f"cfp_{views.lower()}"),
            Layout({"pairs": (f"Protocol/Split/{views}",), "images": ("../../Data/Images",)}),
        ),
        pairs=7000,
    )


def _ijb(letter: str, paper: str) -> Benchmark:
    prefix = f"ijb{letter.lower()}"
    meta = [f"meta/{prefix}_{name}.txt" for name in ("face_tid_mid", "name_5pts_score", "template_pair_label")]
    return Benchmark(
        prefix,
        f"IJB-{letter}",
        "ijb",
        ("published_tar_at_far_1e-5", "published_tar_at_far_1e-4"),
        paper,
        "https://github.com/deepinsight/insightface/tree/master/recognition/_evaluation_/ijb",
        (
            Layout(
                {"root": (prefix, f"ijb-{letter}"), "images": ("{root}/loose_crop",)}, needs=tuple(meta), aligned=True
            ),
            Layout({"root": (f"{prefix}_*aligned*",)}, needs=("metadata.pt", "state.json"), aligned=True),
        ),
    )


_LFW_PAPER = "Huang et al., Labeled Faces in the Wild, University of Massachusetts technical report 07-49, 2007"
_LFW_SOURCE = "http://vis-www.cs.umass.edu/lfw"
_LFW_PHOTOS = ("lfw", "lfw[-_]funneled", "lfw[-_]deepfunneled")
_INSIGHTFACE_SETS = "https://github.com/deepinsight/insightface/tree/master/recognition/_datasets_"

BENCHMARKS = (
    Benchmark(
        "lfw",
        "LFW",
        "pairs",
        ("accuracy",),
        _LFW_PAPER,
        _LFW_SOURCE,
        (
            _crops("lfw"),
            Layout({"pairs": ("lfw*/pairs.txt",), "images": (*_LFW_PHOTOS, "images", "Abel_Pacheco/..")}),
            Layout({"pairs": ("pairs.txt",), "images": _LFW_PHOTOS}, telling=False),
        ),
        pairs=6000,
        first_image="Abel_Pacheco_0001",
    ),
    Benchmark(
        "lfw_all_pairs",
        "LFW, all pairs",
        "all_pairs",
        ("tar_at_far_1e-5", "tar_at_far_1e-4"),
        _LFW_PAPER,
        _LFW_SOURCE,
        (Layout({"images": _LFW_PHOTOS}, telling=False),),
    ),
    Benchmark(
        "blufr",
        "BLUFR",
        "blufr",
        ("published_vr_at_far_1e-3", "published_dir_at_fpir_1e-2"),
        "Liao et al., A Benchmark Study of Large-scale Unconstrained Face Recognition, IJCB 2014",
        "http://www.cbsr.ia.ac.cn/users/scliao/projects/blufr",
        (
            Layout(
                {
                    "config": ("blufr_lfw_config.mat",),
                    "images": tuple(up + name for up in ("", "../", "../../../") for name in _LFW_PHOTOS),
                }
            ),
        ),
    ),
    _cfp("FF"),
    _cfp("FP"),
    Benchmark(
        "agedb_30",
        "AgeDB-30",
        "pairs",
        ("accuracy",),
        "Moschoglou et al., AgeDB: the first manually collected, in-the-wild age database, CVPRW 2017",
        "https://ibug.doc.ic.ac.uk/resources/agedb",
        (_crops("agedb_30"),),
        pairs=6000,
    ),
    Benchmark(
        "calfw",
        "CALFW",
        "pairs",
        ("accuracy",),
        "Zheng et al., Cross-Age LFW, arXiv:1708.08197, 2017",
        "http://whdeng.cn/CALFW/index.html",
        (_crops("calfw"), Layout({"pairs": ("pairs_CALFW.txt",), "images": ("aligned images",)})),
        pairs=6000,
        first_image="Carl_Reiner_0001",
    ),
    Benchmark(
        "cplfw",
        "CPLFW",
        "pairs",
        ("accuracy",),
        "Zheng and Deng, Cross-Pose LFW, 2018",
        "http://whdeng.cn/CPLFW/index.html",
        (_crops("cplfw"), Layout({"pairs": ("pairs_CPLFW.txt",), "images": ("aligned images",)})),
        pairs=6000,
        first_image="Ingrid_Betancourt_1",
    ),
    Benchmark(
        "vgg2_fp",
        "VGG2-FP",
        "pairs",
        ("accuracy",),
        "Cao et al., VGGFace2: A dataset for recognising faces across pose and age, FG 2018",
        _INSIGHTFACE_SETS,
        (_crops("vgg2_fp"),),
        pairs=5000,
    ),
    Benchmark(
        "ytf",
        "YouTube Faces",
        "pairs",
        ("accuracy",),
        "Wolf et al., Face Recognition in Unconstrained Videos with Matched Background Similarity, CVPR 2011",
        "https://www.cs.tau.ac.il/~wolf/ytfaces",
        (
            Layout({"pairs": ("meta_data/meta_and_splits.mat",), "images": ("../aligned_images_DB",)}),
            Layout({"pairs": ("splits.txt",), "images": ("aligned_images_DB",)}, telling=False),
        ),
        pairs=5000,
        first_image="Sadie_Frost/1",
    ),
    _ijb("B", "Whitelam et al., IARPA Janus Benchmark-B Face Dataset, CVPRW 2017"),
    _ijb("C", "Maze et al., IARPA Janus Benchmark-C: Face Dataset and Protocol, ICB 2018"),
    Benchmark(
        "tinyface",
        "TinyFace",
        "identify",
        ("rank_1", "rank_5"),
        "Cheng et al., Low-Resolution Face Recognition, ACCV 2018",
        "https://qmul-tinyface.github.io",
        (
            Layout(
                {
                    "probe_labels": ("probe_img_ID_pairs.mat",),
                    "gallery_labels": ("gallery_match_img_ID_pairs.mat",),
                    "probes": ("Probe",),
                    "gallery": ("Gallery_Match",),
                    "distractors": ("Gallery_Distractor",),
                }
            ),
        ),
    ),
    Benchmark(
        "megaface",
        "MegaFace",
        "megaface",
        ("rank_1", "tar_at_far_1e-6"),
        "Kemelmacher-Shlizerman et al., The MegaFace Benchmark: 1 Million Faces for Recognition at Scale, CVPR 2016",
        "https://github.com/deepinsight/insightface/tree/master/recognition/_evaluation_/megaface",
        (
            Layout(
                {
                    "distractors": ("megaface_images",),
                    "probes": ("facescrub_images",),
                    "probe_noise": ("facescrub_noises.txt",),
                    "distractor_noise": ("megaface_noises.txt",),
                    "lists": ("devkit/templatelists", "../devkit/templatelists"),
                },
                aligned=True,
            ),
        ),
    ),
    Benchmark(
        "wider",
        "WIDER FACE",
        "wider",
        ("ap_easy", "ap_medium", "ap_hard"),
        "Yang et al., WIDER FACE: A Face Detection Benchmark, CVPR 2016",
        "http://shuoyang1213.me/WIDERFACE",
        (
            Layout(
                {
                    "ground_truth": ("wider_hard_val.mat/..",),
                    "images": ("WIDER_val", "../WIDER_val", "../../WIDER_val"),
                },
                needs=("wider_face_val.mat", "wider_easy_val.mat", "wider_medium_val.mat"),
            ),
        ),
    ),
    Benchmark(
        "fddb",
        "FDDB",
        "fddb",
        ("recall_at_fp_1000", "continuous_at_fp_1000"),
        "Jain and Learned-Miller, FDDB: A Benchmark for Face Detection in Unconstrained Settings, 2010",
        "http://vis-www.cs.umass.edu/fddb",
        (
            Layout(
                {
                    "ground_truth": ("FDDB-fold-01-ellipseList.txt/..",),
                    "images": ("../originalPics", "../images", "../2002/.."),
                },
                needs=("FDDB-fold-10-ellipseList.txt",),
            ),
        ),
    ),
    Benchmark(
        "ms1m_clusters",
        "MS-Celeb-1M clustering",
        "clusters",
        ("pairwise_f", "bcubed_f", "nmi"),
        "Yang et al., Learning to Cluster Faces on an Affinity Graph, CVPR 2019",
        "https://github.com/yl-1993/learn-to-cluster",
        (Layout({"labels": ("part[13579]_test.meta",)}),),
    ),
    Benchmark(
        "spoof",
        "Anti-spoofing",
        "spoof",
        ("acer", "worst_apcer", "pooled_apcer", "bpcer"),
        "ISO/IEC 30107-3, Biometric presentation attack detection, Part 3: Testing and reporting",
        "https://github.com/bioidiap/bob.pad.base",
        (),
    ),
)
BY_NAME = {benchmark.name: benchmark for benchmark in BENCHMARKS}


def benchmark_called(name: object, protocol: str) -> Benchmark | None:
    """Takes a name or a title, in any case."""
    called = (one for one in BENCHMARKS if str(name).lower() in (one.name, one.title.lower()))
    return next((one for one in called if one.protocol == protocol), None)
