"""One file for each engine, with a function for each mode that it takes part in.

Each takes a Workload and returns a function of no arguments, or None to sit the row out:

    call      runs the program once, to the end, and returns its results
    compile   compiles the program once, from the text of its StableHLO; an ONNX model is loaded too
    memory    runs the program in a process of its own, and returns the peak in bytes
    first_call   runs it in a process of its own, with empty caches, and returns the seconds
"""
