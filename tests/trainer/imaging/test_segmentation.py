import numpy as np
import pytest
import torch
from diffusers import AutoencoderKL
from transformers import SamConfig, SamImageProcessor, SamModel, SamProcessor

from lightdata.errors import LumifarmError
from trainer.imaging.segmentation import Segmenter
from trainer.loop.seeds import use_torch_seed
from trainer.pretrained import load_pretrained


@pytest.fixture(scope="module")
def small_sam(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sam")
    sizes = {"hidden_size": 32, "image_size": 64, "patch_size": 8}
    vision = {"output_channels": 32, "num_pos_feats": 16, "mlp_dim": 32, "num_attention_heads": 2}
    config = SamConfig(
        vision_config=sizes | vision | {"num_hidden_layers": 1, "global_attn_indexes": [0]},
        prompt_encoder_config=sizes,
        mask_decoder_config={"hidden_size": 32, "mlp_dim": 32, "iou_head_hidden_dim": 32},
    )
    with use_torch_seed(0):
        SamModel(config).save_pretrained(directory)
    images = SamImageProcessor(size={"longest_edge": 64}, pad_size={"height": 64, "width": 64})
    SamProcessor(images).save_pretrained(directory)
    return directory


def test_prompts_are_scaled_for_sam_and_the_best_mask_is_returned(small_sam):
    segmenter = Segmenter(str(small_sam))
    sam_inputs = {}

    def override_output(module, arguments, inputs, output):
        sam_inputs.update(inputs)
        output.pred_masks.fill_(-1)[:, :, -1, :, :16] = 1
        output.iou_scores.zero_()[..., -1] = 1

    segmenter.network.register_forward_hook(override_output, with_kwargs=True)
    pixels = np.zeros((64, 128, 3), np.float32)
    left_half = np.broadcast_to(np.arange(128) < 64, (64, 128))
    np.testing.assert_array_equal(segmenter(pixels, box=(10, 20, 100, 60)), left_half)
    np.testing.assert_array_equal(segmenter(pixels, point=(40, 8)), left_half)
    assert sam_inputs["input_boxes"].flatten().tolist() == [5, 10, 50, 30]
    assert sam_inputs["input_points"].flatten().tolist() == [20, 4]


def test_missing_and_pickled_models_are_rejected(small_sam, tmp_path):
    with pytest.raises(LumifarmError, match="no such directory"):
        Segmenter(str(tmp_path / "absent"))
    model = load_pretrained(SamModel, small_sam)
    model.config.save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(LumifarmError, match=r"cannot load the model .*safetensors"):
        load_pretrained(SamModel, tmp_path)


def test_sharded_model_loads_by_name_when_offline(tmp_path, monkeypatch):
    cached, commit = tmp_path / "models--team--vae", "0" * 40
    vae = AutoencoderKL(block_out_channels=(4,), norm_num_groups=1)
    vae.save_pretrained(cached / "snapshots" / commit, max_shard_size="10KB")
    assert len(list(cached.glob("snapshots/*/*.safetensors"))) > 1
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    loaded = load_pretrained(AutoencoderKL, "team/vae", cache_dir=tmp_path)
    torch.testing.assert_close(loaded.state_dict(), vae.state_dict())
    with pytest.raises(LumifarmError, match="cannot load the model team/absent"):
        load_pretrained(AutoencoderKL, "team/absent", cache_dir=tmp_path)
