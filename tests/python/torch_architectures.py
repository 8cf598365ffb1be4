"""Small models of many families, from transformers and torchvision, with random weights."""

import torch
import torchvision
import transformers

from bench.architectures import imitate_training

VOCABULARY = 211
LAYERS = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
ENCODER = LAYERS | {"intermediate_size": 80}
TEXT = ENCODER | {"vocab_size": VOCABULARY, "pad_token_id": 0}
DECODER = TEXT | {"num_key_value_heads": 2, "head_dim": 12, "bos_token_id": 1, "eos_token_id": 2}
PICTURE = ENCODER | {"image_size": 32, "patch_size": 8}
SEQ2SEQ = {"d_model": 48, "vocab_size": VOCABULARY, "pad_token_id": 0} | {
    f"{side}_{name}": size
    for side in ("encoder", "decoder")
    for name, size in {"layers": 2, "ffn_dim": 80, "attention_heads": 4}.items()
}


def tokens(batch, length):
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[1:, (length + 1) // 2 :] = 0
    return {"input_ids": torch.randint(3, VOCABULARY, (batch, length)), "attention_mask": mask}


def both_sides(batch, length):
    return tokens(batch, length) | {"decoder_input_ids": tokens(batch, length + 2)["input_ids"]}


def pixels(batch, _):
    return {"pixel_values": torch.randn(batch, 3, 32, 32)}


def sound(batch, length):
    return {"input_values": torch.randn(batch, 40 * length)}


def speech(batch, length):
    words = tokens(batch, length)["input_ids"]
    return {"input_features": torch.randn(batch, 80, 42), "decoder_input_ids": words}


TRANSFORMERS = {
    "bert": ("AutoModelForMaskedLM", TEXT, tokens),
    "roberta": ("AutoModelForSequenceClassification", TEXT, tokens),
    "distilbert": ("AutoModel", LAYERS | {"vocab_size": VOCABULARY, "hidden_dim": 80}, tokens),
    "albert": ("AutoModel", TEXT, tokens),
    "deberta-v2": (
        "AutoModel",
        TEXT | {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]},
        tokens,
    ),
    "mpnet": ("AutoModel", TEXT, tokens),
    "modernbert": ("AutoModel", TEXT | {"local_attention": 4}, tokens),
    "gpt2": ("AutoModelForCausalLM", LAYERS | {"vocab_size": VOCABULARY}, tokens),
    "gpt_neox": ("AutoModelForCausalLM", TEXT | {"hidden_size": 64}, tokens),
    "opt": ("AutoModelForCausalLM", TEXT | {"ffn_dim": 80, "word_embed_proj_dim": 48}, tokens),
    "bloom": ("AutoModelForCausalLM", LAYERS | {"vocab_size": VOCABULARY}, tokens),
    "llama": ("AutoModelForCausalLM", DECODER, tokens),
    "mistral": ("AutoModelForCausalLM", DECODER | {"sliding_window": 4}, tokens),
    "qwen3": ("AutoModelForCausalLM", DECODER, tokens),
    "gemma2": ("AutoModelForCausalLM", DECODER, tokens),
    "t5": (
        "AutoModelForSeq2SeqLM",
        {"d_model": 48, "d_ff": 80, "d_kv": 12, "num_layers": 2, "vocab_size": VOCABULARY},
        both_sides,
    ),
    "bart": ("AutoModelForSeq2SeqLM", SEQ2SEQ, both_sides),
    "whisper": ("AutoModel", SEQ2SEQ | {"max_source_positions": 21}, speech),
    "wav2vec2": (
        "AutoModel",
        ENCODER
        | {
            "conv_dim": [16, 16],
            "conv_stride": [5, 2],
            "conv_kernel": [10, 3],
            "num_conv_pos_embeddings": 16,
        },
        sound,
    ),
    "vit": ("AutoModel", PICTURE, pixels),
    "dinov2": ("AutoModel", PICTURE | {"image_size": 48}, pixels),
    "clip_vision_model": ("AutoModel", PICTURE, pixels),
    "swin": (
        "AutoModel",
        {
            "image_size": 32,
            "embed_dim": 24,
            "depths": [2, 2],
            "num_heads": [2, 4],
            "window_size": 4,
        },
        pixels,
    ),
    "segformer": ("AutoModelForSemanticSegmentation", {"depths": [1, 1, 1, 1]}, pixels),
}
TORCHVISION = {
    "resnet18": 64,
    "resnext50_32x4d": 64,
    "mobilenet_v2": 64,
    "mobilenet_v3_small": 64,
    "efficientnet_b0": 64,
    "convnext_tiny": 64,
    "densenet121": 64,
    "squeezenet1_1": 67,
    "shufflenet_v2_x0_5": 64,
    "regnet_y_400mf": 64,
    "alexnet": 95,
    "lraspp_mobilenet_v3_large": 65,
}
NAMES = [*TRANSFORMERS, *TORCHVISION]


def build(name):
    """The model, in eval mode, and a function of a batch and a length that makes its keywords."""
    torch.manual_seed(0)
    if name in TRANSFORMERS:
        builder, settings, make_inputs = TRANSFORMERS[name]
        config = transformers.AutoConfig.for_model(name, **settings)
        model = getattr(transformers, builder).from_config(config)
    else:
        side, backbone = TORCHVISION[name], {"weights_backbone": None} if "lraspp" in name else {}
        model = torchvision.models.get_model(name, num_classes=10, **backbone)

        def make_inputs(batch, _):
            return {"input" if backbone else "x": torch.randn(batch, 3, side, side)}

    imitate_training(model)
    return model.eval(), make_inputs


def first_tensor(result):
    return result if isinstance(result, torch.Tensor) else next(iter(result.values()))
