"""halve_weights.py FILE: writes the default first weights in fp16, at half their size, to be carried offline."""

import sys

import timm
from safetensors.torch import save_file

network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0)
# Some of BatchNorm's variances are too small for fp16, and its tensors weigh next to nothing.
save_file(
    {name: tensor.half() if tensor.dim() > 1 else tensor for name, tensor in network.state_dict().items()}, sys.argv[1]
)
