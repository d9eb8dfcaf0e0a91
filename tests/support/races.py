from concurrent.futures import ThreadPoolExecutor


def race(servers, count, act):
    """Runs `act(server, number)` that many times at once, on the servers in turn."""
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda n: act(servers[n % len(servers)], n), range(count)))
