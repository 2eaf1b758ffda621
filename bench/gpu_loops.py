"""The steps of InsightFace's scripts on a GPU: gpu_loops.py DATA MODEL tf32|float16 OUT.npy.

DATA is a .bin file, as for verification.py, or a list of photos and landmarks, as for onnx_ijbc.py. OpenCV stands in
for MXNet's decoder. A torch model gets the IJB script's four loading workers too, which eval_ijbc.py lacks.
"""

import pickle
import sys
from pathlib import Path

import cv2
import numpy as np

TEMPLATE = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]], np.float32
)
BIN_BATCH = 64  # the script's default is 32, and the training callback's 10
IJB_BATCH = 128


def onnx_forward(path):
    import onnxruntime

    onnxruntime.preload_dlls()
    session = onnxruntime.InferenceSession(path, providers=["CUDAExecutionProvider"])
    assert "CUDAExecutionProvider" in session.get_providers()
    return lambda batch: session.run(None, {"data": (batch - 127.5) / 127.5})[0]


def torch_forward(path, dtype):
    import torch

    import iresnet

    network = iresnet.resnet100()
    network.load_state_dict(torch.load(path))
    network.eval().cuda()

    def forward(batch):
        with torch.no_grad(), torch.autocast("cuda", enabled=dtype == "float16"):
            return network(torch.from_numpy(batch).cuda().div_(255).sub_(0.5).div_(0.5)).float().cpu().numpy()

    return forward


def embed_bin(path, forward):
    images, _ = pickle.loads(path.read_bytes())
    views = np.empty((2, len(images), 3, 112, 112), np.float32)
    for at, image in enumerate(images):
        crop = cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_COLOR)[..., ::-1].transpose(2, 0, 1)
        views[0, at], views[1, at] = crop, crop[..., ::-1]
    rows = np.empty((len(images), 2, 512), np.float32)
    for view in range(2):
        for first in range(0, len(images), BIN_BATCH):
            part = slice(min(first, len(images) - BIN_BATCH), first + BIN_BATCH)
            rows[part, view] = forward(views[view, part])
    return rows


def embed_listed(path, forward):
    import torch
    from skimage.transform import SimilarityTransform

    def aligned(lines):
        views = []
        for name, *numbers in map(str.split, lines):
            photo = cv2.cvtColor(cv2.imread(str(path.parent / "photos" / name)), cv2.COLOR_BGR2RGB)
            warp = SimilarityTransform.from_estimate(np.array(numbers[:10], np.float32).reshape(5, 2), TEMPLATE)
            crop = cv2.warpAffine(photo, warp.params[:2], (112, 112))
            views.append(torch.from_numpy(np.stack([crop, crop[:, ::-1]]).astype(np.float32).transpose(0, 3, 1, 2)))
        return torch.cat(views)

    loader = torch.utils.data.DataLoader(path.read_text().splitlines(), IJB_BATCH, num_workers=4, collate_fn=aligned)
    return np.concatenate([forward(batch.numpy()) for batch in loader]).reshape(-1, 2, 512)


if __name__ == "__main__":
    data, model, dtype, out = sys.argv[1:]
    forward = onnx_forward(model) if model.endswith(".onnx") else torch_forward(model, dtype)
    np.save(out, (embed_bin if data.endswith(".bin") else embed_listed)(Path(data), forward))
