"""The yardstick: the scanner's graph in float32 on ONNX Runtime, over a pyramid that is made beforehand."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from onnx import TensorProto, helper, numpy_helper
from rivals import one_thread_session

from fasttext_det import scanner

GROUPS = (3, 1, 14, 1)
LEVEL_RATIO = 1.2


def grouped_masks(masks: np.ndarray, index: int) -> np.ndarray:
    """A folded layer's masks as a grouped convolution takes them: (outputs, inputs in a group, h, w)."""
    inputs, outputs = scanner.WIRING[index].T
    per_group = (inputs.max() + 1) // GROUPS[index]
    grouped = np.zeros((outputs.max() + 1, per_group, *masks.shape[1:]), np.float32)
    grouped[outputs, inputs % per_group] = masks
    return grouped


def pyramid(rgb: np.ndarray) -> list[np.ndarray]:
    """Every unpadded level that holds a window: 14 for 768x576, as in the paper."""
    levels = []
    for level in range(14 + round(np.log(len(rgb) / 576) / np.log(LEVEL_RATIO))):
        scale = LEVEL_RATIO**-level
        shrunk = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        levels.append(np.ascontiguousarray(shrunk.transpose(2, 0, 1)[None], np.float32) / 127.5 - 1)
    return levels


class Yardstick:
    def __init__(self, scanner_weights: np.ndarray) -> None:
        self._layers = scanner.fold(scanner_weights)
        nodes, weights = [], []
        for n, layer in enumerate(self._layers):
            weights.append(numpy_helper.from_array(grouped_masks(layer.masks, n), f"masks{n}"))
            weights.append(numpy_helper.from_array(layer.biases.astype(np.float32), f"biases{n}"))
            inputs, strides = [f"maps{n}", f"masks{n}", f"biases{n}"], [scanner.STRIDES[n]] * 2
            nodes.append(helper.make_node("Conv", inputs, [f"sums{n}"], group=GROUPS[n], strides=strides))
            nodes.append(helper.make_node("Tanh", [f"sums{n}"], [f"maps{n + 1}"]))
        source = helper.make_tensor_value_info("maps0", TensorProto.FLOAT, [1, 3, "height", "width"])
        result = helper.make_tensor_value_info("maps4", TensorProto.FLOAT, [1, 1, "rows", "columns"])
        graph = helper.make_graph(nodes, "scanner", [source], [result], weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        self._session = one_thread_session(model.SerializeToString())

    def scan(self, levels: list[np.ndarray]) -> list[np.ndarray]:
        return [self._session.run(None, {"maps0": level})[0][0, 0] for level in levels]

    def follows_the_wiring(self, level: np.ndarray) -> bool:
        """Whether the graph answers as a mask-by-mask NumPy pass does."""
        maps = level[0]
        for layer, wiring, stride in zip(self._layers, scanner.WIRING, scanner.STRIDES, strict=True):
            windows = sliding_window_view(maps, layer.masks.shape[1:], axis=(1, 2))[:, ::stride, ::stride]
            sums = np.zeros((len(layer.biases), *windows.shape[1:3])) + layer.biases[:, None, None]
            np.add.at(sums, wiring[:, 1], np.einsum("myxij,mij->myx", windows[wiring[:, 0]], layer.masks))
            maps = np.tanh(sums)
        return bool(np.allclose(self.scan([level])[0], maps[0], atol=1e-3))
