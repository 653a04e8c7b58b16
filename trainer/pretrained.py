"""Loading pretrained models from the Hugging Face hub, its cache or a local directory."""

import re
from pathlib import Path
from typing import Any
from unicodedata import normalize

from lightdata.errors import LumifarmError
from lightdata.redaction import describe_location, redact_location

SAM = "facebook/sam-vit-base"
HUB_NAME_PATTERN = re.compile(r"\w[\w.-]*(/[\w.-]+)?", re.ASCII)


def resolve_model_name(name: str) -> str:
    """Return a hub name unchanged, and a directory as an absolute path."""
    name = name.strip()
    path = name.replace("\\", "/")
    # macOS and other systems encode an accent differently.
    for candidate in (path, normalize("NFC", path), normalize("NFD", path)):
        if name and (directory := Path(candidate).expanduser()).is_dir():
            return str(directory.resolve())
    if name and not HUB_NAME_PATTERN.fullmatch(name):
        raise LumifarmError(
            f"cannot load the model {redact_location(name)!r}: there is no such directory"
        )
    return name


def resolve_optional_model(name: str) -> str | None:
    """Resolve the value of a model option. Return None for "none"."""
    return None if name.strip().lower() == "none" else resolve_model_name(name)


def describe_model(name: str) -> str:
    """Return a hub name unchanged, and only the name of a directory, for files that are shared."""
    is_hub_name = HUB_NAME_PATTERN.fullmatch(name) and not Path(name).is_dir()
    return name if is_hub_name else describe_location(name)


def load_pretrained(cls: Any, name: str | Path, **options: Any) -> Any:
    """Call `cls.from_pretrained`. Reject pickled, missing or damaged weights."""
    from huggingface_hub import constants

    from trainer.loop.tensor_files import verify_checksums

    resolved_name = resolve_model_name(str(name))
    description = f"{name}/{options['subfolder']}" if options.get("subfolder") else name
    is_network = hasattr(cls, "state_dict") or cls.__name__.startswith("AutoModel")
    if is_network or hasattr(cls, "components"):
        options["use_safetensors"] = True
        directory = Path(resolved_name, options.get("subfolder", ""))
        for path in directory.glob("*.safetensors" if is_network else "*/*.safetensors"):
            verify_checksums(path)
    # Otherwise diffusers queries the hub about a sharded checkpoint.
    if constants.HF_HUB_OFFLINE:
        options["local_files_only"] = True
    try:
        if not is_network or options.get("output_loading_info"):
            return cls.from_pretrained(resolved_name, **options)
        network, loading_info = cls.from_pretrained(
            resolved_name, output_loading_info=True, **options
        )
    except Exception as error:  # The hub, its HTTP client and safetensors share no error type.
        cause = re.split(r"\n|\. ", str(error).strip())[0]  # The rest is advice for programmers.
        raise LumifarmError(
            f"cannot load the model {description} (give a hub name or a downloaded directory): "
            f"{cause}"
        ) from error
    # transformers would initialize missing weights randomly. DINO is published without its unused
    # pooler.
    if missing := [key for key in loading_info["missing_keys"] if not key.startswith("pooler.")]:
        raise LumifarmError(
            f"{description} is not a {type(network).__name__}: it has no {min(missing)}"
        )
    return network
