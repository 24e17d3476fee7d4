class PythonBackend:
    def __init__(self, *a):
        raise NotImplementedError
