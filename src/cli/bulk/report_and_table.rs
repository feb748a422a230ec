//! The report and the table of a run, if they are asked for.

use std::io;

use super::BulkRun;
use super::output_file::OutputFile;
use crate::batch::Selection;
use crate::error::Fatal;
use crate::report::{Overview, Page, Row, Table, TableFormat};
use crate::sys::{Tree, real_path};
use crate::text::escape_path;

pub(super) struct ReportAndTable<'a> {
    inputs: Tree,
    report: Option<(OutputFile<'a>, Page)>,
    /// After an error the table takes no more rows, but the run goes on.
    table: Option<(OutputFile<'a>, io::Result<Table>)>,
}

impl<'a> ReportAndTable<'a> {
    pub fn prepare(run: &BulkRun<'a>, selection: &Selection) -> Result<Self, Fatal> {
        let inputs = Tree::new(&selection.root, selection.links);
        let mut files = Self { inputs: inputs.clone().cached(), report: None, table: None };
        let prepare = |action, path, signature| {
            let file = OutputFile::prepare(action, path, &selection.root)?;
            let mut trees = run.answer_roots.iter().chain([&selection.root]);
            trees.try_for_each(|tree| file.spare_inputs(tree, signature)).map(|()| file)
        };
        if let Some(path) = &run.arguments.report {
            let page = Page::new(inputs, run.config.catalogue.clone());
            files.report = Some((prepare("write the report", path, Page::SIGNATURE)?, page));
        }
        if let Some(path) = &run.arguments.table {
            let format = TableFormat::of(path).ok_or_else(|| {
                let path = escape_path(path);
                Fatal::Refused(format!("--table {path}: the name must end in .csv or .jsonl"))
            })?;
            if run.arguments.report.as_deref().map(real_path) == Some(real_path(path)) {
                return Err(Fatal::Refused("--table and --report name the same file".into()));
            }
            let file = prepare("write the table", path, format.signature())?;
            let has_expected = !run.answer_roots.is_empty();
            let table = Table::new(format, has_expected, file.folder());
            files.table = Some((file, Ok(table)));
        }
        Ok(files)
    }

    pub fn add(&mut self, row: &Row) {
        if let Some((file, page)) = &mut self.report {
            file.note_sources(row, &self.inputs);
            page.add(row);
        }
        if let Some((file, _)) = &mut self.table {
            file.note_sources(row, &self.inputs);
        }
        if let Some((_, state)) = &mut self.table
            && let Ok(table) = state
            && let Err(error) = table.add(row)
        {
            *state = Err(error);
        }
    }

    /// Saves the report and the table. Each is saved even if the other cannot be.
    pub fn save(self, overview: &Overview) -> Result<(), Fatal> {
        let report = self.report.map_or(Ok(()), |(file, page)| {
            file.save(|out| out.write_all(page.render(overview).as_bytes()))
        });
        let table = match self.table {
            // Unlike the page, a table could not say that rows are missing.
            Some(_) if overview.is_interrupted => {
                log::warn!("the run was interrupted, so no table is written");
                Ok(())
            }
            Some((file, table)) => file.save(|out| table?.write(out)),
            None => Ok(()),
        };
        report.and(table)
    }
}
