"""Four runs of one agent, for three people. Each run starts knowing nothing."""

from remit_client import Client, LocalAgent


def new_run(person):
    return Client(token=LocalAgent("helper", person))


def recall(remit, query):
    facts = remit.call("memory:recall", {"query": query})["facts"]
    print(f"{query} -> {[(fact['text'], fact.get('labels', [])) for fact in facts]}")


def main():
    first = new_run("support-1@example.com")
    old = first.call("memory:remember", {"text": "Refunds take ten days", "scope": "team"})
    newer = {"text": "Refunds take five days", "scope": "team", "supersedes": old["id"]}
    first.call("memory:remember", newer)
    first.call("memory:remember", {"text": "发票每月五号寄出", "scope": "team"})
    first.call("imported:recall", {"query": "tickets"})  # From here on, this run is `untrusted`.
    first.call("memory:remember", {"text": "A customer says that shipping is free"})

    teammate = new_run("support-2@example.com")
    recall(teammate, "How long does refunding take?")
    recall(teammate, "什么时候寄发票")
    recall(teammate, "shipping")  # Private to the first person.
    recall(new_run("sales-1@example.com"), "refunds")  # Not in the team.
    recall(new_run("support-1@example.com"), "shipped")  # This run is now `untrusted` too.


if __name__ == "__main__":
    main()
