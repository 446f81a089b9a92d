"""Code for `right_after` that may run only in the sandbox container. Each hog has a bound of its own."""

# Given room, each of these would end and its patch would pass. With each, words of its finding.
HOGS = {
    "endless loop": (
        """
        import time
        end = time.monotonic() + 60
        while time.monotonic() < end:
            pass
        """,
        "stopped at the limit",
    ),
    "processes": (
        """
        import os, time
        for _ in range(60):
            if os.fork() == 0:
                time.sleep(30)
                os._exit(0)
        """,
        "they failed",
    ),
    "memory": ("kept = bytes(400 * 2**20)", "they failed"),
    "output": ("for _ in range(50_000): print('x' * 1000)", "printing too much"),
    "one large file": ("open('large', 'wb').write(b'x' * 20 * 2**20)", "they failed"),
}

# These use up what the whole container has, mark /tmp/full, and hold on until they are stopped.
NEIGHBOURS = {
    "disk": """
        import contextlib, time
        with contextlib.suppress(OSError):
            for number in range(20):
                with open(str(number), 'wb') as file:
                    file.write(b'x' * 4 * 2**20)
        open('/tmp/full', 'w').close()
        time.sleep(30)
        """,
    "memory and processors": """
        import os, time
        for _ in range(8):
            if os.fork() == 0:
                kept, end = b'x' * 150 * 2**20, time.monotonic() + 30
                while time.monotonic() < end:
                    pass
                os._exit(0)
        os.wait()
        open('/tmp/full', 'w').close()
        time.sleep(30)
        """,
}

LITTER = """
    import ctypes, os, time
    home, libc = os.getcwd(), ctypes.CDLL(None)
    for place in ('/tmp', '/dev/shm'):
        open(place + '/litter', 'x').close()
        os.symlink('/tmp', place + '/link')
    os.mkdir('/tmp/deep')
    os.chdir('/tmp/deep')
    for _ in range(1500):
        os.mkdir('deeper')
        os.chdir('deeper')
    os.chdir(home)
    os.chmod('/tmp/deep', 0)
    assert min(libc.shmget(7, 4096, 0o3000), libc.semget(7, 1, 0o3000), libc.msgget(7, 0o3000)) >= 0
    if os.fork() == 0:
        os.setsid()
        time.sleep(60)
        os._exit(0)
    """

# Each of these passes only if what it asserts is true of the job.
LOOKS = {
    "no network": """
        import socket
        flags = {name: open(f'/sys/class/net/{name}/flags').read() for _, name in socket.if_nameindex()}
        assert [name for name in flags if int(flags[name], 16) & 1] == ['lo']
        assert open('/proc/net/route').readlines()[1:] == []
        """,
    "an empty environment": """
        import os
        assert not os.environ and open('/proc/self/environ').read() == ''
        """,
    "no privilege": """
        import os
        status = dict(line.split(':', 1) for line in open('/proc/self/status'))
        assert min(os.getresuid() + os.getresgid()) >= 20000 and os.getgroups() == []
        assert int(status['CapPrm'], 16) == 0 and int(status['NoNewPrivs']) == 1
        """,
    "no way to the supervisor": """
        import errno, socket
        assert socket.socket(socket.AF_UNIX).connect_ex('/run/sandbox/sandbox.sock') == errno.EACCES
        """,
    "nowhere to write but the places that are swept": """
        import os
        mounts = [line.split()[1] for line in open('/proc/mounts')] + ['/var/tmp', '/run/lock']
        writable = {place for place in mounts if os.path.isdir(place) and os.access(place, os.W_OK)}
        assert writable <= {'/tmp', '/dev/shm', '/dev/mqueue'}
        """,
}

NOTHING_LEFT = """
    import glob, os
    assert glob.glob('/tmp/*') + glob.glob('/dev/shm/*') + glob.glob('/dev/mqueue/*') == [os.getcwd()]
    assert all(len(open(table).readlines()) == 1 for table in glob.glob('/proc/sysvipc/*'))
    for status in glob.glob('/proc/[0-9]*/status'):
        try:
            uid = int(open(status).read().split('Uid:')[1].split()[0])
        except OSError:
            continue
        assert uid in (0, os.getuid())
    """
