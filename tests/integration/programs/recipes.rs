//! The configs of docs/guide/recipes.md, taken from the page and run with the real tools.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;

use crate::harness::*;

const RECIPES: &str = include_str!("../../../docs/guide/recipes.md");

/// The blocks of code in this language under a heading.
fn blocks(heading: &str, language: &str) -> Vec<&'static str> {
    let (_, rest) = RECIPES.split_once(&format!("\n## {heading}\n")).unwrap();
    let (section, fence) = (rest.split("\n## ").next().unwrap(), format!("```{language}\n"));
    section.split(&fence).skip(1).map(|block| block.split_once("```").unwrap().0).collect()
}

/// The configs under a heading, with the daemon's waits shortened.
fn configs<const N: usize>(heading: &str) -> [String; N] {
    let shortened = |block| format!("{block}\n[watch]\nsettle = '100ms'\nlinger = '0s'");
    Vec::from_iter(blocks(heading, "toml").into_iter().map(shortened)).try_into().unwrap()
}

fn recipe(heading: &str) -> Site {
    let [config] = configs(heading);
    let site = Site::with_config(&config);
    assert_eq!(site.run("config").exits(0).stderr, "", "it has warnings");
    site
}

fn shell(site: &Site, script: &str) -> String {
    tool(&mut site.shell(script))
}

/// A PDF of one page that shows this text.
fn pdf(text: &str) -> String {
    let drawing = format!("BT /F 12 Tf 20 50 Td ({text}) Tj ET");
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 300 100] /Contents 4 0 R \
         /Resources << /Font << /F 5 0 R >> >> >>",
        &format!("<< /Length {} >>\nstream\n{drawing}\nendstream", drawing.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ];
    let (mut body, mut index) = (String::from("%PDF-1.4\n"), String::new());
    for (number, object) in (1..).zip(objects) {
        index += &format!("{:010} 00000 n \n", body.len());
        body += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!(
        "{body}xref\n0 6\n0000000000 65535 f \n{index}\
         trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n",
        body.len()
    )
}

#[test]
#[ignore = "needs imagemagick"]
fn thumbnails() {
    for arguments in BATCH_AND_DAEMON {
        let site = recipe("Thumbnails");
        shell(
            &site,
            "convert -size 800x400 xc:red photo.jpg; mv photo.jpg 'inbox/-my photo[1].JPG'
             convert -size 40x20 xc:red xc:blue inbox/animation.gif",
        );
        site.write("inbox/broken.jpg", "no picture");
        site.run(arguments).exits(1);
        assert_eq!(site.files("outbox"), ["-my photo[1].png", "animation.png", "broken.jpg.err"]);
        let describe = |name| shell(&site, &format!("identify -format '%m %wx%h' - < '{name}'"));
        assert_eq!(describe("outbox/-my photo[1].png"), "PNG 200x100");
        assert_eq!(describe("outbox/animation.png"), "PNG 40x20");
    }
}

#[test]
#[ignore = "needs imagemagick"]
fn a_thumbnail_is_whole_upright_and_without_exif_data() {
    /// A JPEG segment that names the camera's maker, and turns the picture by a quarter.
    const EXIF: &[u8] = b"\xff\xe1\0\x35Exif\0\0MM\0*\0\0\0\x08\0\x02\
        \x01\x0f\0\x02\0\0\0\x07\0\0\0\x26\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0SECRET\0";
    let site = recipe("Thumbnails");
    shell(
        &site,
        "convert -size 800x400 plasma: photo.jpg
         convert -size 50x50 xc:red -repage 400x200+100+50 inbox/frame.gif",
    );
    let photo = std::fs::read(site.path("photo.jpg")).unwrap();
    site.write("inbox/cut.jpg", &photo[..photo.len() / 2]);
    site.write("inbox/phone.jpg", [&photo[..2], EXIF, &photo[2..]].concat());
    site.run("batch").exits(1);
    assert_eq!(site.files("outbox"), ["cut.jpg.err", "frame.png", "phone.png"]);
    assert_eq!(shell(&site, "identify -format '%wx%h ' outbox/*.png"), "200x100 100x200 ");
    assert!(!site.read("outbox/phone.png").unwrap().contains("SECRET"));
}

#[test]
#[ignore = "needs poppler-utils"]
fn pdf_to_text() {
    for arguments in BATCH_AND_DAEMON {
        let site = recipe("PDF to text");
        site.write("inbox/report.pdf", pdf("Quarterly figures"));
        site.write("inbox/damaged.pdf", &pdf("Cut short")[..40]);
        site.write("inbox/scan.pdf", pdf(""));
        site.write("inbox/torn.pdf", pdf("First line) Tj (the string never ends ("));
        site.run(arguments).exits(1);
        let results = ["damaged.pdf.err", "report.txt", "scan.pdf.err", "torn.pdf.err"];
        assert_eq!(site.files("outbox"), results);
        assert_has(&site.read("outbox/scan.pdf.err").unwrap(), "it has no text");
        assert_has(&site.read("outbox/torn.pdf.err").unwrap(), "Syntax Error");
        assert_has(&site.read("outbox/report.txt").unwrap(), "Quarterly figures");
        assert_has(&site.read("outbox/damaged.pdf.err").unwrap(), "Syntax Error");
    }
}

#[test]
#[ignore = "needs ocrmypdf, img2pdf, poppler-utils and fonts-dejavu-core"]
fn scans_to_searchable_pdfs() {
    let [config] = configs("Scans to searchable PDFs");
    let site = Site::with_config(&config.replace("linger = '0s'", "linger = '1h'"));
    let texts = ["Invoice", "Receipt", "Typescript"];
    for (number, text) in texts.iter().enumerate() {
        site.write(format!("{number}.pdf"), pdf(text));
    }
    // Two become pictures, as a scanner sends them. The third keeps its text.
    shell(
        &site,
        "for page in 0 1; do
           pdftoppm -r 300 -png -singlefile $page.pdf $page; img2pdf $page.png -o $page.pdf
           test -z \"$(pdftotext $page.pdf - | tr -d '\\f')\"
         done",
    );
    let daemon = site.watch();
    for number in 0..texts.len() {
        shell(&site, &format!("cat {number}.pdf > inbox/scan.pdf"));
        let scan = site.read(format!("{number}.pdf")).unwrap();
        let spool = format!("inbox/{SPOOL}");
        daemon.until("it is a job", || site.copies_in(&spool, &scan) == 1);
    }
    daemon.until("all are read", || site.run("history").stdout.lines().count() == texts.len());
    daemon.stop();
    let read = "for scan in outbox/scan_????-??-??_??-??-??*.pdf; do pdftotext $scan - | head -1; done | sort";
    assert_eq!(Vec::from_iter(shell(&site, read).lines()), texts);

    site.write("config.toml", config);
    site.run("watch --once").exits(0);
    assert_eq!(site.files("inbox/.done").len(), texts.len());
    shell(&site, "head -c 2000 0.pdf > inbox/scan.pdf");
    site.run("watch --once").exits(1);
    assert_eq!(site.files("inbox/.failed"), ["scan.pdf"]);
}

#[test]
#[ignore = "needs libreoffice-writer-nogui and poppler-utils"]
fn office_documents_to_pdf() {
    let site = recipe("Office documents to PDF");
    shell(
        &site,
        "echo Dear reader > letter.txt; HOME=$PWD soffice --headless --convert-to docx letter.txt
         cp letter.docx inbox/; head -c 2000 letter.docx > inbox/cut.docx",
    );
    site.run("watch --once").exits(1);
    assert_eq!(site.files("outbox"), ["cut.docx.err", "letter.pdf"]);
    assert_has(&shell(&site, "pdftotext outbox/letter.pdf -"), "Dear reader");
}

#[test]
#[ignore = "needs zip and unzip"]
fn unpacking_an_archive() {
    for arguments in BATCH_AND_DAEMON {
        let site = recipe("Unpacking an archive");
        site.write("files/index.html", "index");
        site.write("files/css/old.css", "style");
        shell(&site, "cd files; zip -qr ../inbox/site.zip .");
        site.run(arguments).exits(0);
        assert_eq!(site.files("outbox"), ["site/css/old.css", "site/index.html"]);
        assert_eq!(site.contents("outbox"), ["index", "style"]);

        shell(
            &site,
            "cd files; mv css/old.css css/new.css; rm ../inbox/site.zip; zip -qr ../inbox/site.zip .
             ln -s index.html link; zip -qr --symlinks ../inbox/linked.zip .",
        );
        site.run(arguments).exits(1);
        assert_eq!(site.files("outbox"), ["linked.zip.err", "site/css/new.css", "site/index.html"]);
    }
}

#[test]
#[ignore = "needs zip and unzip"]
fn an_archive_is_unpacked_whole_or_not_at_all() {
    let site = recipe("Unpacking an archive");
    // `sed` gives both files one name, or damages one. Bytes before an archive cause a warning.
    shell(
        &site,
        "echo first > name1; echo second > name2; zip -q0 plain.zip name1 name2
         LC_ALL=C sed s/name2/name1/g plain.zip > inbox/twice.zip
         LC_ALL=C sed s/second/SECOND/ plain.zip > inbox/damaged.zip
         { echo stub; cat plain.zip; } > inbox/warned.zip
         seq 9999 > long; zip -q0 outer.zip plain.zip long; head -c 9999 outer.zip > inbox/cut.zip
         zip -q locked.zip name1; zip -qP word locked.zip name2
         { echo stub; cat locked.zip; } > inbox/locked.zip",
    );
    site.run("batch").exits(1);
    assert_eq!(
        site.names("outbox"),
        ["cut.zip.err", "damaged.zip.err", "locked.zip.err", "twice", "warned"]
    );
    for folder in ["outbox/twice", "outbox/warned"] {
        assert_eq!(site.contents(folder), ["first\n", "second\n"]);
    }
}

#[test]
#[ignore = "needs zstd"]
fn compression() {
    let site = recipe("Compression");
    let inputs = [
        ("logs/access.log", large_text(1, 5)),
        ("board.tetris", format!("# problem: tetris\n{TETRIS}")),
    ];
    inputs.iter().for_each(|(name, text)| site.write(format!("inbox/{name}"), text));
    site.run("watch --once").exits(0);
    for (name, text) in inputs {
        assert!(shell(&site, &format!("zstd -dc outbox/{name}.zst")) == text, "{name}");
    }
    assert_eq!(site.files("inbox"), [""; 0]);
}

#[test]
#[ignore = "needs zstd"]
fn compression_keeps_every_log_of_one_name() {
    let site = recipe("Compression");
    let logs = [("app.log.zst", "Monday\n"), ("app.log.1.zst", "Tuesday\n")];
    for (_, text) in logs {
        site.write("inbox/app.log", text);
        site.run("watch --once").exits(0);
        assert_eq!(site.files("inbox"), [""; 0]);
    }
    assert_eq!(site.files("outbox").len(), logs.len());
    for (result, text) in logs {
        assert_eq!(shell(&site, &format!("zstd -dc outbox/{result}")), text);
    }
}

/// Answers one HTTP request with this status. Gives its first line and its body.
fn serve(stream: &TcpStream, status: &str) -> (String, String) {
    let (mut reader, mut writer) = (BufReader::new(stream), stream);
    let head: Vec<_> =
        (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    if head.iter().any(|line| line == "Expect: 100-continue") {
        writer.write_all(b"HTTP/1.1 100 Continue\r\n\r\n").unwrap();
    }
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")).unwrap();
    let body = std::io::read_to_string(reader.take(length.parse().unwrap())).unwrap();
    let reply =
        format!("HTTP/1.1 {status}\r\nContent-Length: 6\r\nConnection: close\r\n\r\nstored");
    writer.write_all(reply.as_bytes()).unwrap();
    (head[0].clone(), body)
}

fn upload_site(address: &str) -> Site {
    let [mut config] = configs("A flaky upload");
    for (printed, here) in [("https://files.example.com", address), ("\"1m\"", "'10ms'")] {
        assert_eq!(config.matches(printed).count(), 1, "{printed}");
        config = config.replace(printed, here);
    }
    Site::with_config(&config)
}

#[test]
#[ignore = "needs curl"]
fn an_upload_may_get_an_empty_reply() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let site = upload_site(&format!("http://{}", server.local_addr().unwrap()));
    std::thread::spawn(move || serve(&server.accept().unwrap().0, "204 No Content"));
    site.write("inbox/a.xml", "<order/>");
    tool(site.command("watch --once").env("no_proxy", "*"));
    assert_eq!(site.read("outbox/a.xml.receipt").unwrap(), "");
}

#[test]
#[ignore = "needs curl"]
fn a_flaky_upload() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", server.local_addr().unwrap());
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        for status in ["503 Busy", "302 Found\r\nLocation: /login", "304 Not Modified", "200 OK"] {
            sender.send(serve(&server.accept().unwrap().0, status)).unwrap();
        }
    });
    let site = upload_site(&address);
    site.write("inbox/a&$b.xml", "<order/>");
    tool(site.command("watch --once").env("no_proxy", "*"));
    assert_eq!(site.files("outbox"), ["a&$b.xml.receipt"]);
    assert_eq!(site.contents("outbox"), ["stored"]);
    assert_eq!(site.files("inbox"), [".done/a&$b.xml"]);
    for _ in 0..4 {
        let (line, body) = requests.recv_timeout(DEADLINE).unwrap();
        assert_eq!([line, body], ["PUT /upload?name=a%26%24b.xml HTTP/1.1", "<order/>"]);
    }
}

#[test]
#[ignore = "needs iconv"]
fn a_daily_export() {
    let site = recipe("A daily export");
    let daemon = site.watch();
    for (rows, result, converted) in [
        (&b"caf\xe9,3 \x80\n"[..], "orders.csv", "café,3 €\n"),
        (b"", "orders.1.csv", ""),
        (b"tea,2\n", "orders.2.csv", "tea,2\n"),
    ] {
        site.write("export/orders.csv", rows);
        shell(&site, "mv export inbox/");
        daemon.holds("export/orders.csv", "orders.csv.done");
        site.write("inbox/export/orders.csv.done", "");
        daemon.gives(format!("export/{result}"), converted);
        daemon.removes("inbox/export");
        daemon.until("nothing waits", || daemon.status()["waiting_count"] == 0);
    }
    assert_eq!(site.contents("outbox"), ["", "café,3 €\n", "tea,2\n"]);
    assert_eq!(site.files("inbox/.done"), site.files("outbox"));
}

#[test]
#[ignore = "needs iconv"]
fn an_export_in_another_encoding_is_not_garbled() {
    let site = recipe("A daily export");
    assert_eq!(
        site.pipe("solve --config config.toml --problem csv", "café,3 €\n").exits(0).stdout,
        "café,3 €\n"
    );
    let utf16 =
        site.pipe("solve --config config.toml --problem csv", b"\xff\xfec\0a\0f\0\xe9\0").exits(1);
    assert_has(&utf16.stderr, "UTF-16");
    let mixed = site.pipe("solve --config config.toml --problem csv", b"caf\xc3\xa9\nna\xefve\n");
    assert_has(&mixed.exits(1).stderr, "partly UTF-8");
}

const LOADING: &str = "Loading a CSV into SQLite";

fn loading_site() -> Site {
    let site = recipe(LOADING);
    shell(&site, blocks(LOADING, "sh")[0]);
    site
}

fn send_with_checksum(site: &Site, name: &str, rows: &str) {
    site.write(format!("inbox/{name}"), rows);
    shell(site, &format!("cd inbox; sha256sum {name} > {name}.sha256"));
}

fn orders(site: &Site) -> String {
    shell(site, "sqlite3 -cmd '.timeout 60000' db/orders.db 'SELECT id, item, amount FROM orders'")
}

#[test]
#[ignore = "needs sqlite3"]
fn a_csv_waits_for_its_checksum_and_is_loaded_whole_or_not_at_all() {
    let site = loading_site();
    let daemon = site.watch();
    site.write("inbox/orders.csv", blocks(LOADING, "csv")[0]);
    daemon.holds("orders.csv", "orders.csv.sha256");
    shell(&site, "cd inbox; sha256sum orders.csv > orders.csv.sha256");
    daemon.leaves_in_inbox(&[".done/orders.csv", ".done/orders.csv.sha256"]);
    daemon.stop();
    assert_eq!((orders(&site), site.files("outbox")), ("17|Tea, green|3\n".into(), vec![]));

    let faults = [
        ("changed", "id,item,amount\n1,a,1\n", "did NOT match"),
        ("long", "id,item,amount\n1,a,1\n2,b,2,2\n", "expected 3 columns"),
        ("nul", "id,item,amount\n1,a\0b,1\n", "not UTF-8 text"),
        ("quote", "id,item,amount\n1,a,1\n2,b,\"2\n", "unterminated"),
        ("renamed", "id,thing,amount\n1,a,1\n", "no such column"),
        ("short", "id,item,amount\n1,a,1\n2,b\n", "expected 3 columns"),
        ("word", "id,item,amount\n1,a,1\n2,b,two\n", "cannot store TEXT"),
    ];
    faults
        .iter()
        .for_each(|(name, rows, _)| send_with_checksum(&site, &format!("{name}.csv"), rows));
    shell(&site, "echo 2,b,2 >> inbox/changed.csv");
    send_with_checksum(&site, "EXCEL.CSV", "\u{feff}amount,id,item\r\n1,18,it's\r\n2,19,b\r\n");
    site.run("watch --once").exits(1);
    for (name, _, complaint) in faults {
        assert_has(&site.read(format!("outbox/{name}.csv.err")).unwrap(), complaint);
    }
    assert_eq!(site.files("inbox/.failed").len(), 2 * faults.len());
    assert_has(&site.run("batch inbox/.done --config config.toml").exits(1).stdout, "2 failed");
    assert_eq!(orders(&site), "17|Tea, green|3\n18|it's|1\n19|b|2\n");
}

#[test]
#[ignore = "needs sqlite3"]
fn a_load_that_a_crash_cuts_short_adds_its_rows_once() {
    let site = loading_site();
    let config = site.read("config.toml").unwrap();
    // The first run stays alive after it has stored its rows.
    let lingers = "\necho >> runs; while [ -e hold ]; do sleep 0.05; done\n''', ";
    site.write("config.toml", config.replace("\n''', ", lingers));
    site.write("hold", "");
    send_with_checksum(&site, "orders.csv", "id,item,amount\n1,a,1\n2,b,2\n");
    site.watch().makes("runs");
    site.rename("hold", "held");
    site.run("watch --once").exits(0);
    assert_eq!((site.lines("runs").len(), orders(&site)), (2, "1|a|1\n2|b|2\n".into()));
    assert_eq!(site.files("inbox"), [".done/orders.csv", ".done/orders.csv.sha256"]);
}

#[test]
#[ignore = "needs sqlite3"]
fn a_csv_that_is_sent_twice_is_loaded_twice_unless_its_checksum_is_the_key() {
    let by_checksum = r#"job=$(sha256sum < "$1" | head -c 64)"#;
    assert_has(RECIPES, by_checksum);
    for (line, rows) in [("", 2), (by_checksum, 1)] {
        let site = loading_site();
        let config = site.read("config.toml").unwrap();
        site.write(
            "config.toml",
            config.replace("  sqlite3 -cmd", &format!("{line}\nsqlite3 -cmd")),
        );
        for _ in 0..2 {
            send_with_checksum(&site, "orders.csv", blocks(LOADING, "csv")[0]);
            site.run("watch --once").exits(0);
        }
        assert_eq!(orders(&site).lines().count(), rows);
    }
}

#[test]
#[ignore = "needs gcc, libc6-dev and Landlock"]
fn homework() {
    let site = recipe("Homework");
    shell(&site, blocks("Homework", "sh")[0]);
    let hand_in = |student: &str, sum: &str| {
        let main = r#"#include <stdio.h>
            int sum(int, int);
            int main(void) { int a, b; scanf("%d %d", &a, &b); printf("%d\n", sum(a, b)); }"#;
        site.write(format!("inbox/homework/{student}/main.c"), main);
        site.write(format!("inbox/homework/{student}/sum.c"), sum);
    };
    let grade = || {
        let script = r#"PATH=${DROPSOLVE%/*}:$PATH; dropsolve watch --once"#;
        Run::from(site.shell(script).output().unwrap())
    };
    let report = |name: &str| site.read(format!("outbox/homework/{name}")).unwrap();

    hand_in("alice", "int sum(int a, int b) { return a * b; }");
    hand_in("bob", "int sum(int a, int b) { for (;;); }");
    grade().exits(0);
    assert_has(&report("alice.txt"), "1 differed");
    assert_has(&report("bob.txt"), "timeout");

    hand_in("alice", "int sum(int a, int b) { return a + b; }");
    hand_in("carol", "int sum(int a, int b) { return a + b }");
    let copied = site.path("inbox/.done/homework/alice/sum.c");
    hand_in("dave", &format!("#include {copied:?}"));
    grade().exits(1);
    assert_has(&report("alice.1.txt"), "1 matched");
    assert_has(&report("carol.err"), "sum.c:1:");
    assert_has(&report("dave.err"), "Permission denied");
    assert_eq!(site.names("inbox/.done/homework"), ["alice", "alice.1", "bob"]);
    assert_eq!(site.files("inbox/.done/homework/alice"), ["main.c", "sum.c"]);
    assert_eq!(site.names("inbox/.failed/homework"), ["carol", "dave"]);
}

#[test]
#[ignore = "needs imagemagick, zip and unzip"]
fn two_stages() {
    let site = Site::new();
    let [first, second] = configs("Two stages");
    site.write("unpack.toml", first);
    site.write("thumbnails.toml", second);
    site.write("inbox/broken.zip", "no archive");
    let first = site.start("watch --config unpack.toml");
    let second = site.start("watch --config thumbnails.toml");
    first.makes("unpacked/broken.zip.err");
    // The second album comes after the second stage has taken the first one's folder away.
    for picture in ["a.jpg", "b.gif"] {
        shell(
            &site,
            &format!(
                "mkdir day; convert -size 400x400 xc:red day/{picture}; echo notes > notes.md
                 zip -qrm album.zip day notes.md; mv album.zip inbox/"
            ),
        );
        let result = format!("outbox/album/day/{picture}.png");
        second.makes(&result);
        assert_eq!(shell(&site, &format!("identify -format '%m %wx%h' {result}")), "PNG 200x200");
        first.removes("inbox/album.zip");
        second.removes("unpacked/album");
    }
    first.stop();
    second.stop();
    assert_eq!(site.names("unpacked"), [".failed", "broken.zip.err"]);
    assert_eq!(site.files("unpacked/.failed/album"), ["notes.1.md", "notes.md"]);
}
