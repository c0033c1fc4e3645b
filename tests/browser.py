"""A real browser and a real JupyterLab, on loopback and with no other network. Tests skip without Chromium.

Nothing here waits for a fixed time: each wait is for a condition, with a limit that only a fault reaches.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from ast import literal_eval
from contextlib import contextmanager
from urllib.parse import urlsplit

import nbformat
import pytest
from jupyter_client import BlockingKernelClient

PATIENCE = 600  # seconds
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "docmanager-extension/plugin": {"autosave": False},
}
NOTEBOOK = "window.jupyterapp?.shell.currentWidget"
KERNEL = f"{NOTEBOOK}?.sessionContext?.session?.kernel"
WIDGETS = f"""() => {{
    const {{ model, node }} = {NOTEBOOK};
    const outputs = model.toJSON().cells.flatMap((cell) => cell.outputs);
    const wanted = outputs.filter((output) => output.data?.["application/vnd.jupyter.widget-view+json"]).length;
    if (!{KERNEL}.handleComms || /Error displaying widget|javascript error/.test(node.textContent)) return "failed";
    return node.querySelectorAll(".xstrain[aria-busy]").length == wanted && "loaded";
}}"""


@contextmanager
def offline_page():
    """A laptop's window that loads only files and loopback. It collects `errors` and `outside` requests."""
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not on PATH")

    def watch(request):
        address = urlsplit(request.url)
        if address.scheme in ("http", "https") and address.hostname != "127.0.0.1":
            page.outside.append(request.url)

    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=chromium, args=FLAGS, timeout=1000 * PATIENCE) as browser,
    ):
        page = browser.new_page(viewport={"width": 1366, "height": 900})
        page.set_default_timeout(1000 * PATIENCE)
        playwright.expect.set_options(timeout=1000 * PATIENCE)
        page.errors, page.outside = [], []
        page.on("request", watch)
        page.on("pageerror", lambda error: page.errors.append(f"{error}\n{error.stack}"))
        page.on("dialog", lambda dialog: dialog.accept())  # "Leave this page?"
        yield page


def until(condition, what):
    """The first true value of a function."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Waited in vain for {what}."
        time.sleep(0.05)
    return value


@contextmanager
def jupyter_lab(page, folder):
    """A JupyterLab with settings of its own, and one notebook that all tests share."""
    places = {name: folder / name.lower() for name in ("CONFIG", "DATA", "RUNTIME", "SETTINGS", "WORKSPACES", "ROOT")}
    for place in places.values():
        place.mkdir()
    for plugin, settings in SETTINGS.items():
        path = places["SETTINGS"] / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(settings))
    environment = {f"JUPYTER_{name}_DIR": str(places[name]) for name in ("CONFIG", "DATA", "RUNTIME")}
    environment |= {f"JUPYTERLAB_{name}_DIR": str(places[name]) for name in ("SETTINGS", "WORKSPACES")}
    environment |= {"JUPYTER_TOKEN": secrets.token_hex(), "IPYTHONDIR": str(folder / "ipython")}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    command += ["--expose-app-in-browser", "--LabApp.extension_manager=readonly", f"--notebook-dir={places['ROOT']}"]
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(command, env=os.environ | environment, stdout=output, stderr=output)
    try:
        until(lambda: server.poll() is not None or "is running at" in log.read_text(), "the server to start")
        assert server.poll() is None, log.read_text()
        lab = Lab(page, json.loads(next(places["RUNTIME"].glob("jpserver-*.json")).read_text()), places)
        try:
            yield lab
        finally:
            lab.client.stop_channels()
    finally:
        server.terminate()  # which shuts the kernel down too
        server.wait(PATIENCE)


class Lab:
    """The screen, through `page`, and the kernel, through `ask`, by a connection that the browser has no part in."""

    def __init__(self, page, server, places):
        self.page, self._address = page, f"{server['url']}lab/tree/test.ipynb?token={server['token']}"
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell()])
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, places["ROOT"] / "test.ipynb")
        self._load()
        kernel = page.evaluate(f"() => {KERNEL}.id")
        self.client = BlockingKernelClient(connection_file=str(places["RUNTIME"] / f"kernel-{kernel}.json"))
        self.client.load_connection_file()
        self.client.start_channels(iopub=False, stdin=False, hb=False, control=False)  # a busy machine misses beats

    def do(self, code, **expressions):
        """Run statements in the kernel."""
        reply = self.client.execute(code, silent=True, user_expressions=expressions, reply=True, timeout=PATIENCE)
        assert reply["content"]["status"] == "ok", "\n".join(reply["content"].get("traceback", []))
        return reply["content"]["user_expressions"]

    def ask(self, expression):
        """The value of an expression in the kernel, as JSON carries it."""
        answer = self.do("import json", value=f"json.dumps({expression})")["value"]
        assert answer["status"] == "ok", "\n".join(answer["traceback"])
        return json.loads(literal_eval(answer["data"]["text/plain"]))

    def run(self, *cells):
        """Put these cells in the place of the notebook's, and run them."""
        self.page.evaluate(
            f"""(sources) => {{
                const shared = {NOTEBOOK}.model.sharedModel, count = shared.cells.length;
                const metadata = {{ trusted: true }};  // as for cells that are typed in
                shared.insertCells(count, sources.map((source) => ({{ cell_type: "code", source, metadata }})));
                shared.deleteCellRange(0, count);
            }}""",
            list(cells),
        )
        self.do("import ipywidgets; ipywidgets.Widget.close_all()")
        self.command("notebook:run-all-cells")
        outputs = self.page.evaluate(f"() => {NOTEBOOK}.model.toJSON().cells.flatMap((cell) => cell.outputs)")
        assert not [output["traceback"] for output in outputs if output["output_type"] == "error"]
        if not self._widgets_load():
            self.reload()

    def command(self, name, **arguments):
        """Run one of JupyterLab's commands to its end."""
        self._await(f"jupyterapp.commands.execute({json.dumps(name)}, {json.dumps(arguments)})")

    def reload(self):
        """Save the notebook and load the page again. The kernel lives on."""
        self._await(f"{NOTEBOOK}.context.save()")
        self._load()

    def settle(self):
        """Wait until the kernel has answered all that was done in the widget on the screen."""
        self.page.locator(".xstrain[aria-busy=false]").wait_for()

    def _await(self, promise):
        limit = f"new Promise((_, fail) => setTimeout(fail, {1000 * PATIENCE}, 'Waited in vain.'))"
        self.page.evaluate(f"async () => {{ await Promise.race([{promise}, {limit}]) }}")

    def _widgets_load(self):
        return self.page.wait_for_function(WIDGETS).json_value() == "loaded"

    def _load(self, tries=4):
        """JupyterLab gives a widget two seconds to load, which a busy machine can miss. A user would load again too."""
        self.page.goto(self._address)
        self.page.wait_for_function(f"() => {KERNEL}?.connectionStatus == 'connected'")
        self._await(f"Promise.all([jupyterapp.restored, {KERNEL}.info])")
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")
        if not self._widgets_load():
            assert tries > 1, self.page.locator(".jp-Notebook").inner_text()
            self._load(tries - 1)
