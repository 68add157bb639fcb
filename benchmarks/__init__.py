"""sonde's speed and memory beside its peers. Each part is a module with `main()`."""
