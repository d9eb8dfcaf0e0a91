"""Sends Remit an alert, signed as Standard Webhooks says: `python send_alert.py URL`."""

import base64
import hmac
import json
import os
import sys
import time
import uuid
from urllib.request import Request, urlopen

body = json.dumps({"status": "firing", "commonLabels": {"service": "checkout"}})
key = base64.b64decode(os.environ["REMIT_SECRET_ALERTS_KEY"].removeprefix("whsec_"))
message_id, now = str(uuid.uuid4()), str(int(time.time()))
signature = hmac.digest(key, f"{message_id}.{now}.{body}".encode(), "sha256")
headers = {
    "webhook-id": message_id,
    "webhook-timestamp": now,
    "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
}
with urlopen(Request(f"{sys.argv[1]}/v1/events/alerts", body.encode(), headers)) as answer:
    print(answer.read().decode())
