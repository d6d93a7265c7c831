"""Users' tables, in and out. `frames` and `workbooks` load large libraries, so they are imported on use."""
