"""The systems that Wavelease is compared with. Each module is the program of its workers."""
