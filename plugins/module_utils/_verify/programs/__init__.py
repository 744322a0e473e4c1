"""Programs whose source is sent into pods. They import nothing of the collection."""
