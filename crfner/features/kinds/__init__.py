"""The built-in kinds of resource. Each is one subclass of `Resource`, in the module of its name."""
