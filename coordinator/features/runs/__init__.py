"""What people and services do to a run: submit, steer, extend, and answer its decisions."""
