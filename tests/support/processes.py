import psutil


def is_gone(pid):
    """A zombie has ended too: only its parent has yet to notice."""
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def is_alive(pid):
    return not is_gone(pid)
