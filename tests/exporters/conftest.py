import onnx
import onnxruntime
import pytest

import synaprior as sp


@pytest.fixture
def exported(tmp_path):
    def load(circuit, **options):
        sp.export(circuit, tmp_path / "c.onnx", **options)
        onnx.checker.check_model(tmp_path / "c.onnx", full_check=True)
        return onnxruntime.InferenceSession(tmp_path / "c.onnx")

    return load
