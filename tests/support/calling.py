class ConnectorCalls:
    """One token's calls to one connector's actions."""

    def __init__(self, server, token, connector):
        self.server, self.token, self.connector = server, token, connector

    def call(self, action, key=None, via=None, **args):
        server = via or self.server
        return server.call(f"{self.connector}:{action}", args, self.token, key).json()

    def result(self, action, **args):
        call = self.call(action, **args)
        assert call["status"] == "succeeded", call
        return call["result"]

    def refusal(self, action, category="request_rejected", **args):
        call = self.call(action, **args)
        assert (call["status"], call["error"]["category"]) == ("failed", category), call
        return call["error"]["message"]
