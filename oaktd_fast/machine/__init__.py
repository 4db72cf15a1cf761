"""The buffer, vector types, compiling, the cache and the call boundary: all uses of private interfaces."""

from oaktd_fast.machine import probes

probes.require()
