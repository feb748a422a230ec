# The manual's recipes in the sandbox, each as an instance.
# shellcheck shell=bash source=tests/system/service_parts/box.bash
source /srv/box.bash
install_service
cd /home/uploader

# cook INSTANCE HEADING [N] [SED_SCRIPT]: keeps the instance's folders, and puts the recipe below them.
cook() {
  local config=$configs/$1/config.toml
  systemctl start "dropsolve-setup@$1"
  usermod -aG "dropsolve-$1" uploader
  sed -i '/^\(in\|out\)box = /!d' "$config"
  from_manual guide/recipes "$2" toml "${3:-1}" | sed '/^\(in\|out\)box = /d' >>"$config"
  printf '[watch]\nlinger = "1s"\n' >>"$config"
  sed -i "${4:-}" "$config"
  systemctl start "dropsolve@$1"
}
# give INSTANCE FILE...
give() { member cp -r "${@:2}" "$spools/$1/inbox/"; }
is_thumbnail() { [[ $(identify -format '%m %wx%h' "$1") == "PNG 200x100" ]]; }

convert -size 800x400 xc:red photo.jpg
zip -q album.zip photo.jpg
cook thumbnail Thumbnails
give thumbnail photo.jpg
await is_thumbnail $spools/thumbnail/outbox/photo.png
shown "thumbnails"

cat >report.pdf <<'END'
%PDF-1.4
1 0 obj << /Type /Catalog /Pages 2 0 R >> endobj
2 0 obj << /Type /Pages /Kids [3 0 R] /Count 1 >> endobj
3 0 obj << /Type /Page /Parent 2 0 R /MediaBox [0 0 300 100] /Contents 4 0 R
  /Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >> >> endobj
4 0 obj << /Length 47 >>
stream
BT /F 12 Tf 20 50 Td (Quarterly figures) Tj ET
endstream
endobj
trailer << /Root 1 0 R >>
END
cook pdf 'PDF to text'
give pdf report.pdf
await grep -q 'Quarterly figures' $spools/pdf/outbox/report.txt
shown "PDF to text"

pdftoppm -r 300 -png -singlefile report.pdf page 2>/dev/null
img2pdf page.png -o scan.pdf
cook scans 'Scans to searchable PDFs'
give scans scan.pdf
PATIENCE=300 await prints 'Quarterly figures' sh -c "pdftotext $spools/scans/outbox/scan_*.pdf -"
shown "scans to searchable PDFs, with $(tesseract --version | sed -n 1p)"

echo 'Dear reader' >letter.txt
HOME=/root soffice --headless --convert-to docx letter.txt >/dev/null 2>&1
cp letter.docx second.docx
cook office 'Office documents to PDF'
give office letter.docx second.docx
for name in letter second; do
  PATIENCE=300 await prints 'Dear reader' pdftotext "$spools/office/outbox/$name.pdf" -
done
shown "office documents to PDF, two at once"

cook zip 'Unpacking an archive'
give zip album.zip
await member cmp photo.jpg $spools/zip/outbox/album/photo.jpg
member rm -r $spools/zip/outbox/album
shown "unpacking an archive"

cook zstd Compression
give zstd photo.jpg
# Tuesday's log overwrites Monday's while that name still lingers, unless the machine is very slow.
for delivery in Monday:app.log.zst Tuesday:app.log.1.zst; do
  echo "${delivery%:*}" >app.log
  give zstd app.log
  await test -f "$spools/zstd/outbox/${delivery#*:}"
done
await is_empty $spools/zstd/inbox
zstd -dc $spools/zstd/outbox/photo.jpg.zst | cmp - photo.jpg
same "$(zstd -dc $spools/zstd/outbox/app.log{,.1}.zst)" $'Monday\nTuesday'
shown "compression, which keeps two logs of one name"

cat >server.py <<'END'
from http.server import BaseHTTPRequestHandler, HTTPServer
statuses = iter([503, 200])
class Handler(BaseHTTPRequestHandler):
    def do_PUT(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(next(statuses))
        self.end_headers()
        self.wfile.write(b"stored " + body)
HTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
END
systemd-run --quiet python3 "$PWD/server.py"
await bash -c ': </dev/tcp/127.0.0.1/8000'
cook upload 'A flaky upload' 1 's|https://files.example.com|http://127.0.0.1:8000|; s/"1m"/"1s"/'
echo '<order/>' >order.xml
give upload order.xml
await prints 'order.xml: attempt 1 failed' journalctl -u dropsolve@upload
from_manual guide/recipes 'A flaky upload' ini | drop_in dropsolve@upload
await holds $spools/upload/outbox/order.xml.receipt 'stored <order/>'
shown "a flaky upload, once the manual's lines allow the network"

cook export 'A daily export'
for result in orders.csv orders.1.csv; do
  member sh -c "mkdir export && printf 'caf\351\n' >export/orders.csv && touch export/orders.csv.done"
  member mv export $spools/export/inbox/
  await holds "$spools/export/outbox/export/$result" café
  await test ! -e $spools/export/inbox/export
done
shown "a daily export"

home=$spools/orders/home
cook orders 'Loading a CSV into SQLite' 1 "s|db/orders.db|$home/&|"
from_manual guide/recipes 'Loading a CSV into SQLite' sh | as dropsolve-orders env -C $home sh -e
from_manual guide/recipes 'Loading a CSV into SQLite' csv >orders.csv
sha256sum orders.csv >orders.csv.sha256
give orders orders.csv orders.csv.sha256
await prints 'solved +orders.csv' dropsolve history --instance orders
same "$(sqlite3 $home/db/orders.db 'SELECT item FROM orders')" 'Tea, green'
shown "loading a CSV into SQLite"

cook homework Homework
from_manual guide/recipes Homework sh | env -C $configs/homework sh -e
mkdir -p homework/alice
echo 'int puts(const char *); int main(void) { puts("5"); }' >homework/alice/main.c
give homework homework
await grep -q '1 matched' $spools/homework/outbox/homework/alice.txt
shown "homework"

cook unpack 'Two stages'
cook thumbnails 'Two stages' 2
sed -i "s|^inbox = .*|inbox = \"$spools/unpack/outbox\"|" $configs/thumbnails/config.toml
from_manual guide/recipes 'Two stages' ini | drop_in dropsolve@thumbnails
give unpack album.zip
await is_thumbnail $spools/thumbnails/outbox/album/photo.jpg.png
await test ! -e $spools/unpack/outbox/album
shown "two stages"
