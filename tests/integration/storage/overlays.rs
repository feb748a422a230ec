//! A container's image, where what was there at the start lies in the lower layer of an overlay.

use crate::harness::*;

/// Makes what the folder holds the lower layer of an overlay in its place.
fn freeze_into_image(site: &Site, folder: &str) -> Mount {
    site.rename(folder, "lower");
    ["upper", "work"].iter().for_each(|layer| site.make_folder(layer));
    let options = "lowerdir=lower,upperdir=upper,workdir=work,redirect_dir=off";
    Mount::new(site, &format!("mount -t overlay -o {options} overlay"), folder)
}

#[test]
#[ignore = "needs root"]
fn a_folder_result_of_the_lower_layer_is_replaced() {
    let cases = [(": > new", 0, "a.own.out/new"), ("false", 1, "a.own.err")];
    for (script, code, result) in cases {
        let site = Site::with_file_program("folder", r#"cd "$2"; . "$1""#, PATIENT);
        site.write("inbox/a.own", ": > old; mkdir -p 1/2/3/4/5/6/7/8/9/10");
        site.run("batch").exits(0);
        let _overlay = freeze_into_image(&site, "outbox");
        site.deliver("inbox/a.own", script);
        site.run("batch").exits(code);
        assert_eq!(site.files("outbox"), [result]);
        assert_eq!(site.names("outbox").len(), 1);
    }
}

#[test]
#[ignore = "needs root"]
fn an_input_of_the_lower_layer_is_one_job() {
    let site = Site::with_program("cat", &queue_config("archive", "input.archive = 'archive'"));
    site.write("inbox/a.own", "text");
    let _overlay = freeze_into_image(&site, "inbox");
    let daemon = site.watch();
    daemon.leaves_in_inbox(&[]);
    daemon.makes("archive/a.own");
    daemon.stop();
    assert_eq!(site.files("outbox"), ["a.own.out"]);
    assert_eq!((site.files("archive"), site.runs().len()), (vec!["a.own".into()], 1));
}
