"""What attaches to the engine by its hooks. `coordinator/app.py` lists them."""
