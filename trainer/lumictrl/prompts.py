"""Prompt templates, and inserting the learned tokens into prompts."""

import re
from typing import Any

from lightdata.errors import LumifarmError
from trainer.lumictrl.illuminants import ILLUMINANTS

CONCEPT_TOKEN = "<concept>"
ROOM_NOUN = "room"
TEMPLATES = (
    "a photo of a {}",
    "a picture of the {}",
    "a {}",
    "an image of one {}",
    "a close-up photo of the {}",
    "this is a good photo of my {}",
)
OBJECTS = (
    *("teapot", "dog", "car", "apple", "cat", "chair", "vase", "bicycle", "backpack", "mug"),
    *("book", "shoe", "clock", "guitar", "horse", "bottle", "sofa", "flower", "bird", "boat"),
)


def get_initializer_words(concept: str) -> dict[str, str]:
    """Map each learned token to the word that initializes its embedding."""
    tokens = {illuminant.token: "light" for illuminant in ILLUMINANTS}
    # Custom Diffusion starts a concept from this rare word.
    return tokens | ({CONCEPT_TOKEN: "ktn"} if concept else {})


def format_prompt(concept: str, template: str = TEMPLATES[0]) -> str:
    return template.format(concept or ROOM_NOUN)


def insert_concept_token(prompt: str, concept: str) -> str:
    """Insert the concept token before the concept's first mention, or in place of `[v]`."""
    prompt = re.sub(r"\[v\]|<concept>", CONCEPT_TOKEN, prompt, flags=re.IGNORECASE)
    if CONCEPT_TOKEN in prompt:
        if not concept:
            raise LumifarmError("a run that was trained from shards has no concept token")
        return prompt
    if not concept:
        return prompt
    mention = r"\s+".join(map(re.escape, concept.split()))
    replacement = rf"{CONCEPT_TOKEN} \g<0>"
    return re.sub(rf"(?<!\w){mention}(?!\w)", replacement, prompt, count=1, flags=re.IGNORECASE)


def append_illuminant(prompt: str, illuminant: str) -> str:
    return f"{prompt.strip().rstrip('.,')} in {illuminant} illuminant"


def tokenize_prompts(tokenizer: Any, prompts: list[str]) -> Any:
    """Return padded ids. The illuminant comes last, so a long prompt is rejected, not truncated."""
    max_length = tokenizer.model_max_length
    encoding = tokenizer(prompts, padding="max_length", max_length=max_length, verbose=False)
    if (token_count := max(map(len, encoding.input_ids))) > max_length:
        raise LumifarmError(
            f"the prompt with its illuminant has {token_count} tokens; "
            f"the model's limit is {max_length}"
        )
    return encoding.convert_to_tensors("pt").input_ids
