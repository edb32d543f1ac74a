//! The human-readable format: a source snippet for each finding.

use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use rayon::prelude::*;

use super::Options;
use crate::check::report::{LocatedFinding, Report};
use crate::text::escape_line;

/// Of a longer line, such as minified JSON, only this many bytes either side of the value are shown.
const CONTEXT_BYTES: usize = 100;

pub fn write(report: &Report, options: Options, out: &mut dyn Write) -> io::Result<()> {
    let renderer = if options.use_color { Renderer::styled() } else { Renderer::plain() }.term_width(4 * CONTEXT_BYTES);
    let findings: Vec<_> = report.findings().collect();
    for batch in findings.chunks(4096) {
        let rendered: Vec<_> = batch.par_iter().map(|(_, located)| render_snippet(&renderer, located)).collect();
        rendered.iter().try_for_each(|text| writeln!(out, "{text}\n"))?;
    }
    if options.show_mutations {
        write_mutations(report, out)?;
    }
    writeln!(out, "{}", report.format_summary())
}

pub fn write_mutations(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    for object in report.objects.iter().filter(|object| !object.patch.is_empty()) {
        writeln!(out, "{} ({}:{}) would get:", object.format_title(), escape_line(object.file(), 4096), object.line())?;
        object
            .list_changes()
            .try_for_each(|(field, value)| writeln!(out, "  + {field}: {}", escape_line(&value, 300)))?;
        writeln!(out)?;
    }
    Ok(())
}

fn render_snippet(renderer: &Renderer, located: &LocatedFinding) -> String {
    let LocatedFinding { finding, source, span, .. } = located;
    let line = source.get_line_at(span.start()).1;
    let boundaries = [
        span.start().saturating_sub(CONTEXT_BYTES).max(line.start),
        span.start(),
        span.range().end.min(span.start() + CONTEXT_BYTES),
        line.end.min(span.range().end.min(span.start() + CONTEXT_BYTES) + CONTEXT_BYTES),
    ];
    let boundaries = boundaries.map(|offset| source.text.floor_char_boundary(offset));
    let [before, value, after] = [0, 1, 2].map(|i| {
        let part = source.text.get(boundaries[i]..boundaries[i + 1]).unwrap_or_default();
        part.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}")
    });
    let excerpt = [&*before, &value, &after].concat();
    let underline = AnnotationKind::Primary.span(before.len()..before.len() + value.len());
    let snippet = Snippet::source(&excerpt).line_start(located.line).annotation(underline);
    let file = escape_line(located.file(), 4096).to_string();
    let level = if finding.is_denial() { Level::ERROR } else { Level::WARNING };
    let title = level.primary_title(finding.problem()).id(finding.rule.name);
    // The renderer computes columns from the excerpt, which is wrong if the start of the line is truncated.
    let group = match boundaries[0] == line.start {
        true => title.element(snippet.path(&file)),
        false => title.element(Origin::path(&file).line(located.line).char_column(located.column)).element(snippet),
    };
    renderer.render(&[group.element(Level::HELP.message(finding.fix()))])
}
