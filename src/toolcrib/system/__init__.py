"""What we ask of the machine and the interpreter: files, folders, sockets, child processes, the collector."""
