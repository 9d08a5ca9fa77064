"""Programs that load the PKCS#11 module and treat it roughly: hosts.py NAME MODULE SOCKET.

They print nothing. Each signature goes to the file "signed", for test_pkcs11_host.py to verify.
"""

import contextlib
import ctypes
import itertools
import os
import resource
import signal
import socket
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cryptoki import Module, check, code_of, mechanism

LIBC = ctypes.CDLL(None)
_numbers = itertools.count()


def sign(session, key):
    message = f"{os.getpid()}-{next(_numbers)}"
    signature = session.sign(key, message.encode())
    with open("signed", "a") as file:
        file.write(f"{message} {signature.hex()}\n")


def start(module, timeout=30):
    session = module.initialize(timeout).open()
    return session, session.key()


def descriptors():
    links = {}
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(FileNotFoundError):  # That of the listing itself.
            links[int(name)] = os.readlink(f"/proc/self/fd/{name}")
    return links


def sockets():
    return [number for number, link in descriptors().items() if link.startswith("socket:")]


def fork(work):
    if child := os.fork():
        return child
    signal.alarm(60)  # Ends a child that has inherited a held lock.
    try:
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def join(*children):
    assert [os.waitpid(child, 0)[1] for child in children] == [0] * len(children)


def in_threads(count, work):
    with ThreadPoolExecutor(count) as pool:
        for done in [pool.submit(work) for _ in range(count)]:
            done.result()


def threads(module):
    def work():
        for _ in range(5):
            session = module.open()
            assert session.key() == key
            sign(session, key)
            check(session.C_CloseSession())

    _, key = start(module)
    in_threads(64, work)
    assert len(sockets()) <= 64
    check(module.C_Finalize(None))
    assert sockets() == []


def forks(module):
    def work(*calls):
        assert sockets() == []
        for call in calls:
            check(call(None))
        own = module.open() if module.C_Finalize in calls else session
        for _ in range(10):
            sign(own, key)

    def work_and_fork_again():
        work(module.C_Initialize)
        assert module.C_Initialize(None) == "CRYPTOKI_ALREADY_INITIALIZED"
        join(fork(lambda: work(module.C_Initialize)))

    session, key = start(module)
    children = [
        fork(work),
        fork(work_and_fork_again),
        fork(lambda: work(module.C_Finalize, module.C_Initialize)),
        fork(lambda: check(module.C_Finalize(None))),
    ]
    for _ in range(10):
        sign(session, key)
    join(*children)


def forks_among_threads(module):
    def work():
        own = module.open()
        while not done.is_set():
            own.sign(own.key())
            time.sleep(0.002)
        sign(own, key)

    def child():
        assert sockets() == []
        sign(session, session.key())

    (session, key), done = start(module), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        workers = pool.submit(in_threads, 8, work)
        try:
            for _ in range(30):
                join(fork(child))
        finally:
            done.set()
        workers.result()


def reuses_descriptors(module):
    """The number goes to a file or a socket, and then the module has cause to use or close it."""
    session, key = start(module)
    uses = (
        lambda: sign(session, key),
        lambda: join(fork(lambda: os.fstat(number))),
        lambda: (check(module.C_Finalize(None)), module.initialize()),
    )
    for is_socket, use in itertools.product((False, True), uses):
        session = module.open()
        sign(session, key)
        [number] = sockets()
        os.closerange(3, 256)
        if is_socket:
            ours, theirs = (each.detach() for each in socket.socketpair(type=socket.SOCK_DGRAM))
            os.write(theirs, b"unread")
        else:
            ours = theirs = os.open("file", os.O_RDWR | os.O_CREAT)
            os.pwrite(ours, b"unread", 0)
        ours, theirs = os.dup2(ours, 100), os.dup2(theirs, 101)
        os.closerange(3, 100)
        os.dup2(ours, number)
        use()
        assert os.path.sameopenfile(number, ours) and os.get_blocking(number)
        os.set_blocking(theirs, False)
        assert os.read(number, 99) == b"unread"
        with contextlib.suppress(BlockingIOError):
            assert os.read(theirs, 99) == b""
        os.closerange(3, 256)


def closes_its_streams(module):
    os.closerange(0, 3)
    session, key = start(module)
    assert list(descriptors()) == [3]
    assert not os.get_inheritable(3)  # A program that it starts must not be able to sign.
    sign(session, key)


def runs_out_of_descriptors(module):
    session, key = start(module)
    os.closerange(3, 256)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    code = code_of(session.sign, key)
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert code == "DEVICE_ERROR"
    sign(session, key)


def is_interrupted(module):
    session, _ = start(module)
    signal.signal(signal.SIGALRM, lambda *_: None)  # Python does not ask for SA_RESTART.
    signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
    for _ in range(100):
        sign(session, session.key())
    signal.setitimer(signal.ITIMER_REAL, 0)


def loses_its_agent(module):
    """It says when to kill the agent, and is told when that is done."""
    session, key = start(module, timeout=1)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    Path("ready").touch()
    sys.stdin.read()
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
    began = time.monotonic()
    assert code_of(session.sign, key) == "DEVICE_ERROR"
    assert 1 <= time.monotonic() - began < 8
    signal.setitimer(signal.ITIMER_REAL, 0)
    assert code_of(session.start, key, mechanism("SHA1_RSA_PKCS")) == "MECHANISM_INVALID"
    assert signal.getsignal(signal.SIGPIPE) == signal.SIG_DFL
    assert signal.pthread_sigmask(signal.SIG_BLOCK, []) == set()


def goes_on_for_long(module):
    class Heap(ctypes.Structure):
        _fields_ = (
            ("before", ctypes.c_int * 7),
            ("used", ctypes.c_int),
            ("rest", ctypes.c_int * 2),
        )

    def cycle(count):
        for _ in range(count):
            session, key = start(module)
            session.sign(key)
            code_of(session.start, key, mechanism("SHA1_RSA_PKCS"))
            session.start(key)
            check(session.C_FindObjectsInit(None, 0))  # Both are left unfinished.
            check(module.C_Finalize(None))
        return descriptors(), LIBC.mallinfo().used

    LIBC.mallinfo.restype = Heap
    (files, memory), (files_after, memory_after) = cycle(100), cycle(500)
    assert files_after == files and len(os.listdir("/proc/self/task")) == 1
    assert memory_after - memory < 500 * 16  # No allocation is as small as that.
    sign(*start(module))


def unloads_it(module):
    _, key = start(module)
    check(module.C_Finalize(None))
    assert LIBC.dlclose(ctypes.c_void_p(module.library._handle)) == 0
    join(fork(lambda: None))  # The module's handlers for this must not dangle.
    sign(Module(*sys.argv[2:]).initialize().open(), key)


def exits_among_threads(module):
    def work():
        own = module.open()
        while True:
            own.sign(key)
            busy.release()

    (session, key), busy = start(module), threading.Semaphore(0)
    for _ in range(8):
        threading.Thread(target=work, daemon=True).start()
    for _ in range(16):
        assert busy.acquire(timeout=60)
    sign(session, key)
    LIBC.exit(0)


def gives_up_root(module):
    def child():
        os.setgid(65534)
        os.setuid(65534)
        assert code_of(session.sign, key) == "DEVICE_ERROR"

    session, key = start(module)
    join(fork(child))
    sign(session, key)


if __name__ == "__main__":
    globals()[sys.argv[1]](Module(*sys.argv[2:]))
