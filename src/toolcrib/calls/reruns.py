from toolcrib.calls.local import attempting as attempting
