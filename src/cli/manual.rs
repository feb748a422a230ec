//! `dropsolve completions` and `dropsolve man`

use std::io::{self, Write};

use clap::CommandFactory;
use clap_mangen::Man;

use super::args::Arguments;
use super::{Exit, stdout};
use crate::error::Fatal;

const CLOSING_SECTIONS: &str = "\
.SH ENVIRONMENT
.TP
.B DROPSOLVE_CONFIG
The config file, unless \\fB\\-\\-config\\fR or \\fB\\-\\-instance\\fR names one. \\fBdropsolve config \\-\\-default\\fR shows every key.
.TP
.B RUST_LOG
The log level, unless \\fB\\-v\\fR or \\fB\\-q\\fR is given.
.TP
.B NO_COLOR
Turns colour off.
.SH SIGNALS
SIGHUP makes \\fBwatch\\fR reload its config. SIGTERM and SIGINT stop it.
.SH FILES
.TP
.I /etc/dropsolve/config.toml
The service's config.
.TP
.I /etc/dropsolve/instances/NAME/config.toml
The config of the instance dropsolve@NAME.
.TP
.I /usr/share/doc/dropsolve/
The full manual.
";

pub(super) fn completions(shell: clap_complete::Shell) -> Result<Exit, Fatal> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "dropsolve", &mut script);
    stdout::write(script).map(|_| Exit::Success)
}

pub(super) fn page() -> Result<Exit, Fatal> {
    stdout::write(render().map_err(Fatal::to("make the manual page"))?).map(|_| Exit::Success)
}

/// Renders one page for all commands. The library by itself would refer to a page for each.
fn render() -> io::Result<Vec<u8>> {
    let (command, mut page) = (Arguments::command(), Vec::new());
    let top = Man::new(command.clone());
    top.render_title(&mut page)?;
    top.render_name_section(&mut page)?;
    top.render_synopsis_section(&mut page)?;
    top.render_description_section(&mut page)?;
    top.render_options_section(&mut page)?;
    write_examples(&command, &mut page)?;
    for subcommand in command.get_subcommands() {
        let name = subcommand.get_name();
        writeln!(page, ".SH \"DROPSOLVE {}\"", name.to_uppercase())?;
        let man = Man::new(
            subcommand.clone().bin_name(format!("dropsolve {name}")).disable_help_flag(true),
        );
        for section in [
            Man::render_synopsis_section,
            Man::render_description_section,
            Man::render_options_section,
        ] {
            write_as_paragraph(|out| section(&man, out), &mut page)?;
        }
        write_examples(subcommand, &mut page)?;
    }
    page.write_all(CLOSING_SECTIONS.as_bytes())?;
    Ok(page)
}

fn write_as_paragraph(
    section: impl Fn(&mut dyn Write) -> io::Result<()>,
    page: &mut Vec<u8>,
) -> io::Result<()> {
    let mut roff = Vec::new();
    section(&mut roff)?;
    let roff = String::from_utf8_lossy(&roff);
    roff.lines().try_for_each(|line| {
        writeln!(page, "{}", if line.starts_with(".SH") { ".PP" } else { line })
    })
}

fn write_examples(command: &clap::Command, page: &mut Vec<u8>) -> io::Result<()> {
    let Some(examples) = command.get_after_help() else { return Ok(()) };
    writeln!(
        page,
        ".PP\n.nf\n{}\n.fi",
        examples.to_string().replace('-', "\\-").replace('\'', "\\(aq")
    )
}
