"""Training, editing and evaluation for LightMover and LumiCtrl."""
