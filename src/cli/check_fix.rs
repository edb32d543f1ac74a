//! `check --fix` and `check --diff`.

use std::io;

use foldhash::HashSet;

use super::terminal::{print, print_diagnostic};
use crate::check::Report;
use crate::manifest::FileError;
use crate::text::format_count;

/// Returns whether any file changed. A file that cannot be written keeps its findings, and is added to
/// `failed_names` so that the next round does not warn about it again.
pub fn write_fixes(report: &mut Report, failed_names: &mut HashSet<String>) -> bool {
    report.compute_fixes();
    let mut is_changed = false;
    for result in report.list_fixed_files() {
        let written = result.and_then(|file| match file.write() {
            Ok(()) => Ok(file),
            Err(error) => Err(FileError::new(file.name, error)),
        });
        match written {
            Ok(file) => {
                print_diagnostic(&format!("Fixed {} in {}.", format_count(file.fix_count, "finding"), file.name));
                is_changed = true;
            }
            Err(error) if failed_names.insert(error.file.clone()) => print_fix_error(&error),
            Err(_) => {}
        }
    }
    is_changed
}

/// Returns whether there is any fix.
pub fn print_diff(report: &mut Report) -> io::Result<bool> {
    report.compute_fixes();
    let results = report.list_fixed_files().into_iter();
    let files: Vec<_> = results.filter_map(|result| result.inspect_err(print_fix_error).ok()).collect();
    print(|out| files.iter().try_for_each(|file| file.write_diff(out)))?;
    let fix_count = files.iter().map(|file| file.fix_count).sum();
    print_diagnostic(&format!(
        "{} --fix would correct {}.",
        report.format_summary(),
        format_count(fix_count, "finding")
    ));
    Ok(fix_count > 0)
}

pub fn print_rendered_note(report: &Report) {
    if let count @ 1.. = report.count_rendered_corrections() {
        print_diagnostic(&format!(
            "note: --fix does not edit kustomizations or charts; correct {} in them manually",
            format_count(count, "finding")
        ));
    }
}

fn print_fix_error(FileError { file, cause, .. }: &FileError) {
    print_diagnostic(&format!("warning: {file} cannot be fixed: {cause}"));
}
