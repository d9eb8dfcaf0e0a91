# Drafted by `remit connector import browser`, then narrowed. Left out: the tools that run
# JavaScript, upload files or open tabs, and each `filename`, which writes to Remit's machine.
kind: mcp
owner: developer-tools@example.com
entitled: [engineering]
timeout: 30s
sessions: per_run # No run sees another's page or cookies.
concurrency: 4 # And so four browsers at most.
command:
  - sh
  - -c
  # The server saves what it sees, so each has a folder that goes with it.
  - |
    HOME=$(mktemp -d) && export HOME && cd && echo "$SETTINGS" > settings.json || exit
    trap 'rm -rf "$HOME"' EXIT TERM
    playwright-mcp --config settings.json
env:
  # A rule sees only the addresses that the agent types. `host-resolver-rules` also binds links,
  # redirects, frames and scripts: to Chromium, no other host exists.
  SETTINGS: >-
    {"webmcp": false, "outputMaxSize": 50000000,
     "browser": {"browserName": "chromium", "isolated": true,
       "contextOptions": {"acceptDownloads": false, "serviceWorkers": "block"},
       "launchOptions": {"executablePath": "${CHROMIUM}", "headless": true, "chromiumSandbox": true,
         "args": ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE example.com"]}}}

# Loading a page is no `read`: it moves the browser, and runs the page's scripts. A click or a key
# can send a form, and no rule can tell which does, so those ask the person.
actions:
  browser_navigate:
    effect: write
    labels: [untrusted]
    resource: args.url
    description: Navigate to a URL
    pin: sha256:4bd2f88138e75bb639e57c781bacc3465723eff08879f84976b76d21a4a66295
    input:
      $schema: https://json-schema.org/draft/2020-12/schema
      properties:
        url: {type: string, description: The URL to navigate to}
      required: [url]
      additionalProperties: false

  browser_navigate_back:
    effect: write
    labels: [untrusted]
    description: Go back to the previous page in the history
    pin: sha256:101ff9ce8491987712fbd41eff005159dcf1827cf44e7693d7a613d8a2465033
    input:
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false

  browser_snapshot:
    effect: read
    labels: [untrusted]
    description: Capture accessibility snapshot of the current page, this is better than screenshot
    pin: sha256:d0c0868f6bb745196a77c5c3cf49377c68cecd6c43e9cf63b072044ed4e76f0b
    input:
      $schema: https://json-schema.org/draft/2020-12/schema
      properties:
        target:
          description: >-
            Exact target element reference from the page snapshot, or a unique element selector
          type: string
        depth: {description: Limit the depth of the snapshot tree, type: number}
        boxes:
          description: >-
            Include each element's bounding box as [box=x,y,width,height] in the snapshot.
            Coordinates are viewport-relative, in CSS pixels (Element.getBoundingClientRect)
          type: boolean
      additionalProperties: false

  browser_take_screenshot:
    effect: read
    labels: [untrusted]
    description: >-
      Take a screenshot of the current page. Use browser_snapshot for actions by default. With the
      vision capability enabled, use screenshot coordinates with the coordinate-based mouse tools
      for elements not exposed in the accessibility snapshot.
    pin: sha256:17fd191225d5671819dcdba3ae65403547746361e29d12a3fb77fcec22dd63b9
    input:
      $schema: https://json-schema.org/draft/2020-12/schema
      properties:
        element:
          description: >-
            Human-readable element description used to obtain permission to interact with the
            element
          type: string
        target:
          description: >-
            Exact target element reference from the page snapshot, or a unique element selector
          type: string
        type:
          description: >-
            Image format for the screenshot. If unset, inferred from the filename extension,
            otherwise png.
          type: string
          enum: [png, jpeg, webp]
        fullPage:
          description: >-
            When true, takes a screenshot of the full scrollable page, instead of the currently
            visible viewport. Cannot be used with element screenshots.
          type: boolean
        scale:
          default: css
          description: >-
            Image resolution scale. "css" produces a screenshot sized in CSS pixels (smaller,
            consistent across devices). "device" produces a high-resolution screenshot using device
            pixels (larger, accounts for the device pixel ratio). Default is css.
          type: string
          enum: [css, device]
        omitBackground:
          description: >-
            When true, hides the default white background, so that png and webp screenshots can be
            transparent. Does not remove CSS backgrounds. Not applicable to jpeg. Not supported in
            Firefox.
          type: boolean
      required: [scale]
      additionalProperties: false

  browser_click:
    effect: external
    labels: [untrusted]
    description: Perform click on a web page
    pin: sha256:b2af2a07007d74a220a2b5b0ed68d3cc864106682f2403de79a9d5fbe569bc69
    input:
      $schema: https://json-schema.org/draft/2020-12/schema
      properties:
        element:
          description: >-
            Human-readable element description used to obtain permission to interact with the
            element
          type: string
        target:
          type: string
          description: >-
            Exact target element reference from the page snapshot, or a unique element selector
        doubleClick:
          description: Whether to perform a double click instead of a single click
          type: boolean
        button:
          description: Button to click, defaults to left
          type: string
          enum: [left, right, middle]
        modifiers:
          description: Modifier keys to press
          type: array
          items: {type: string, enum: [Alt, Control, ControlOrMeta, Meta, Shift]}
      required: [target]
      additionalProperties: false

  browser_type:
    effect: external
    labels: [untrusted]
    description: Type text into editable element
    pin: sha256:65f884c10e6adb4c1111bfed19cd07ab6264e4fa21f9ef907762d4b75ff8bcb8
    input:
      $schema: https://json-schema.org/draft/2020-12/schema
      properties:
        element:
          description: >-
            Human-readable element description used to obtain permission to interact with the
            element
          type: string
        target:
          type: string
          description: >-
            Exact target element reference from the page snapshot, or a unique element selector
        text: {type: string, description: Text to type into the element}
        submit: {description: Whether to submit entered text (press Enter after), type: boolean}
        slowly:
          description: >-
            Whether to type one character at a time. Useful for triggering key handlers in the page.
            By default entire text is filled in at once.
          type: boolean
      required: [target, text]
      additionalProperties: false

  browser_close:
    effect: write
    description: Close the browser and all open tabs.
    pin: sha256:6e444ff911f919361331e5ea60dd013ac5ad195a8573e10ced311ae751fdb525
    input:
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
