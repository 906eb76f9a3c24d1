"""Mounts a FUSE file system that never answers, until stdin closes. It needs Linux and root.

Usage: stalled.py FOLDER
"""

import ctypes
import os
import select
import sys

MNT_DETACH = 2

# So that whatever is stuck in the folder can't hang a test run.
MOST_SECONDS = 150

libc = ctypes.CDLL(None, use_errno=True)
folder = os.fsencode(sys.argv[1])
device = os.open("/dev/fuse", os.O_RDWR)
options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other".encode()
if libc.mount(b"stalled", folder, b"fuse", ctypes.c_ulong(0), options) != 0:
    sys.exit(f"can't mount: {os.strerror(ctypes.get_errno())}")
try:
    print("mounted", flush=True)
    select.select([sys.stdin], [], [], MOST_SECONDS)
finally:
    # Closing the device fails every request that waits.
    os.close(device)
    libc.umount2(folder, MNT_DETACH)
