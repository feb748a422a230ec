# tesseract and LibreOffice, with the manual's config and no change to the unit.
# shellcheck shell=bash source=tests/system/service_parts/box.bash
source /srv/box.bash
install_service
cd /home/uploader
from_manual guide/service 'Running your tool' toml >>$config
systemctl restart dropsolve

convert -size 900x200 xc:white -font DejaVu-Sans -pointsize 60 -annotate +40+120 'Quarterly figures' scan.png
echo 'Dear reader' >letter.txt
HOME=/root soffice --headless --convert-to docx letter.txt >/dev/null 2>&1
cp letter.docx second.docx
member cp scan.png letter.docx second.docx $inbox/
await grep -q 'Quarterly figures' $outbox/scan.txt
shown "$(tesseract --version | sed -n 1p) reads a scan"
for name in letter second; do
  PATIENCE=300 await prints 'Dear reader' pdftotext "$outbox/$name/input.pdf" -
done
shown "$(HOME=/root soffice --version | cut -d' ' -f1,2) makes two PDFs at once"
