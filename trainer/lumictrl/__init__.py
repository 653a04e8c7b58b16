"""LumiCtrl: illuminant prompts for a text-to-image model."""
