"""Usage: bare_system.py VENV EXAMPLES MODEL

Runs a wheel's program in a root folder that has only the C and C++ libraries and zlib, and its certificates
where Fedora has them. There it downloads MODEL over TLS from a hub on loopback, and trains on EXAMPLES as a
workbook.
"""

import csv
import hashlib
import http.server
import re
import shutil
import ssl
import subprocess
import sys
import tempfile
import threading
import zipfile
from pathlib import Path

BASE_LIBRARY = re.compile(
    r"/\S*/(?:ld-linux[\w-]*|lib(?:c|m|dl|pthread|rt|resolv|gcc_s|stdc\+\+|z))\.so\.\d+"
)
SCHEMAS = "http://schemas.openxmlformats.org"
RELATIONSHIPS = f"{SCHEMAS}/officeDocument/2006/relationships"


def copy_into(root: Path, file: Path) -> None:
    target = root / file.relative_to("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(file, target)


def make_root(root: Path, venv: Path) -> None:
    (libraries,) = venv.glob("lib/*/site-packages/turnout.libs")
    files = [venv / "bin/turnout", *libraries.iterdir()]
    linked = subprocess.check_output(["ldd", *files], text=True)
    for file in [*files, *map(Path, set(BASE_LIBRARY.findall(linked)))]:
        copy_into(root, file)
    (root / "proc").mkdir()


def write_workbook(examples: Path, workbook: Path) -> None:
    def link(kind: str, target: str) -> str:
        return (
            f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships">'
            f'<Relationship Id="r" Type="{RELATIONSHIPS}/{kind}" Target="{target}"/></Relationships>'
        )

    rows = "".join(
        "<row>" + "".join(f'<c t="inlineStr"><is><t>{cell}</t></is></c>' for cell in row) + "</row>"
        for row in csv.reader(examples.read_text().splitlines())
    )
    namespaces = f'xmlns="{SCHEMAS}/spreadsheetml/2006/main" xmlns:r="{RELATIONSHIPS}"'
    sheets = '<sheets><sheet name="Examples" sheetId="1" r:id="r"/></sheets>'
    with zipfile.ZipFile(workbook, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_rels/.rels", link("officeDocument", "xl/workbook.xml"))
        archive.writestr("xl/_rels/workbook.xml.rels", link("worksheet", "sheet.xml"))
        archive.writestr("xl/workbook.xml", f"<workbook {namespaces}>{sheets}</workbook>")
        archive.writestr("xl/sheet.xml", f"<worksheet {namespaces}><sheetData>{rows}</sheetData></worksheet>")


def start_hub(model: Path, certificate: Path, key: Path) -> str:
    class Hub(http.server.BaseHTTPRequestHandler):
        def answer(self) -> bytes:
            file = model / self.path.split("/", 5)[-1]
            body = file.read_bytes() if file.is_file() else b""
            self.send_response(200 if body else 404)
            self.send_header("X-Repo-Commit", "1" * 40)
            self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
            self.send_header("Content-Length", str(len(body)))
            if not body:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.end_headers()
            return body

        def do_HEAD(self) -> None:
            self.answer()

        def do_GET(self) -> None:
            self.wfile.write(self.answer())

        def log_message(self, *_: object) -> None:
            pass

    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=hub -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"https://127.0.0.1:{server.server_port}"


def main() -> None:
    venv, examples, model = (Path(argument).resolve() for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        make_root(root, venv)
        write_workbook(examples, root / "examples.xlsx")
        environment = {"HOME": "/home", "HF_ENDPOINT": start_hub(model, root / "hub.pem", root / "hub.key")}

        def turnout(*arguments: str) -> subprocess.CompletedProcess[str]:
            enter = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", f"--root={root}"]
            command = [*enter, f"{venv}/bin/turnout", *arguments]
            return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

        train = ("train", "/examples.xlsx", "--model", "test/model", "-o", "/test.turnout")
        untrusted = turnout(*train)
        assert "set SSL_CERT_FILE" in untrusted.stderr, untrusted

        (root / "etc/pki/tls/certs").mkdir(parents=True)
        (root / "hub.pem").rename(root / "etc/pki/tls/certs/ca-bundle.crt")
        trained = turnout(*train)
        assert trained.returncode == 0, trained
        routed = turnout("route", "/test.turnout", "8 7 6 5 4 3 2")
        assert routed.stdout.startswith("digits"), routed


if __name__ == "__main__":
    main()
