"""The way a .bin file is usually evaluated: usual_loop.py BIN MODEL onnxruntime|opencv.

It prints the pairs' mean cosine.
"""

import pickle
import sys

import cv2
import numpy as np

BATCH = 16  # the fastest of 1, 4, 16 and 64 for both runtimes

with open(sys.argv[1], "rb") as file:
    images, _ = pickle.load(file)
if sys.argv[3] == "opencv":
    net = cv2.dnn.readNetFromONNX(sys.argv[2])

    def forward(batch):
        net.setInput(batch)
        return net.forward()
else:
    import onnxruntime

    session = onnxruntime.InferenceSession(sys.argv[2], providers=["CPUExecutionProvider"])

    def forward(batch):
        return session.run(None, {session.get_inputs()[0].name: batch})[0]


rows = []
for first in range(0, len(images), BATCH):
    crops = [cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_COLOR) for image in images[first : first + BATCH]]
    blob = cv2.dnn.blobFromImages(crops, swapRB=True)
    rows.append(forward(blob).copy() + forward(np.ascontiguousarray(blob[..., ::-1])))
vectors = np.concatenate(rows)
vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
print((vectors[::2] * vectors[1::2]).sum(axis=1).mean())
