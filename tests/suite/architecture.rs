//! The import graph of `src/` has no cycles, and matches the table in docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// Each module's imported modules, by path without `crate::`.
type Graph = BTreeMap<String, BTreeSet<String>>;

/// The code of each module, without comment lines and test modules.
fn read_modules() -> BTreeMap<String, String> {
    let source_directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut modules = BTreeMap::new();
    for entry in ignore::Walk::new(&source_directory) {
        let path = entry.unwrap().into_path();
        let relative_path = path.strip_prefix(&source_directory).unwrap().to_str().unwrap();
        if let Some(stem) = relative_path.strip_suffix(".rs").filter(|stem| !matches!(*stem, "lib" | "main")) {
            let name = stem.trim_end_matches("/mod").replace('/', "::");
            modules.insert(name, strip_tests_and_comments(&fs::read_to_string(&path).unwrap()));
        }
    }
    modules
}

/// Relies on rustfmt, which closes a top-level module with an unindented brace.
fn strip_tests_and_comments(text: &str) -> String {
    let (mut code, mut previous_line, mut is_in_test_module) = (String::new(), "", false);
    for line in text.lines() {
        is_in_test_module |= previous_line == "#[cfg(test)]" && line.contains("mod ") && line.ends_with('{');
        if !is_in_test_module && !line.trim_start().starts_with("//") {
            code.extend([line, "\n"]);
        }
        is_in_test_module &= line != "}";
        previous_line = line;
    }
    code
}

/// Every path in `code` that has several segments, with `a::{b, c}` expanded to `a::b` and `a::c`.
fn list_paths(code: &str) -> Vec<String> {
    let (mut paths, mut prefixes, mut word) = (Vec::new(), Vec::<String>::new(), String::new());
    for character in code.chars() {
        if character.is_alphanumeric() || matches!(character, '_' | ':') {
            word.push(character);
            continue;
        }
        if character == '{' && word.ends_with("::") {
            prefixes.push(word.clone());
        } else if word.contains("::") || (!word.is_empty() && !prefixes.is_empty()) {
            paths.push(prefixes.concat() + &word);
        }
        if character == '}' {
            prefixes.pop();
        }
        word.clear();
    }
    paths
}

/// The module that defines `path` as written in `module`, through any re-exports. None if no file in `modules` does.
fn resolve_path(modules: &BTreeMap<String, String>, module: &str, path: &str) -> Option<String> {
    let (mut current, mut item) = (module.to_owned(), None);
    for (index, segment) in path.split("::").enumerate() {
        let child = if current.is_empty() { segment.to_owned() } else { format!("{current}::{segment}") };
        match segment {
            "crate" => current.clear(),
            "super" => current.truncate(current.rfind("::").unwrap_or(0)),
            "self" => {}
            _ if modules.contains_key(&child) => current = child,
            _ if index == 0 => return None,
            _ => {
                item = Some(segment);
                break;
            }
        }
    }
    let Some(item) = item else { return Some(current) };
    let Some(code) = modules.get(&current) else {
        // `#[macro_export]` puts a macro in the crate root.
        let definition = format!("macro_rules! {item} ");
        return modules.iter().find(|(_, code)| code.contains(&definition)).map(|(name, _)| name.clone());
    };
    let exports = code.split(';').filter(|text| text.trim_start().starts_with("pub") && text.contains(" use "));
    let mut exported_paths = exports.flat_map(|statement| list_paths(&format!("{statement};")));
    match exported_paths.find(|path| path.ends_with(&format!("::{item}"))) {
        Some(path) => resolve_path(modules, &current, &path),
        None => Some(current),
    }
}

/// An import of a re-exported item skips the `mod.rs` that re-exports it.
fn build_graph(modules: &BTreeMap<String, String>) -> Graph {
    let list_imports = |(name, code): (&String, &String)| {
        let imports = list_paths(code).into_iter().filter_map(|path| resolve_path(modules, name, &path));
        (name.clone(), imports.filter(|import| import != name && !import.is_empty()).collect())
    };
    modules.iter().map(list_imports).collect()
}

fn get_top_level_name(module: &str) -> String {
    module.split("::").next().unwrap().to_owned()
}

fn build_top_level_graph() -> Graph {
    let mut graph = Graph::new();
    for (module, imports) in build_graph(&read_modules()) {
        let name = get_top_level_name(&module);
        let imports = imports.iter().map(|import| get_top_level_name(import)).filter(|import| *import != name);
        graph.entry(name.clone()).or_default().extend(imports);
    }
    graph
}

/// One cycle for each back edge of a depth-first search.
fn find_cycles(graph: &Graph) -> Vec<String> {
    fn visit<'a>(graph: &'a Graph, stack: &[&'a str], visited: &mut BTreeSet<&'a str>, cycles: &mut Vec<String>) {
        let (module, ancestors) = stack.split_last().unwrap();
        if let Some(index) = ancestors.iter().position(|ancestor| ancestor == module) {
            cycles.push(stack[index..].join(" -> "));
        } else if visited.insert(module) {
            for import in graph.get(*module).into_iter().flatten() {
                visit(graph, &[stack, &[import]].concat(), visited, cycles);
            }
        }
    }
    let (mut visited, mut cycles) = (BTreeSet::new(), Vec::new());
    for module in graph.keys() {
        visit(graph, &[module], &mut visited, &mut cycles);
    }
    cycles
}

#[test]
fn engine_does_not_import_integrations() {
    assert!(!build_top_level_graph()["engine"].contains("integrations"), "`engine` imports `integrations`");
}

#[test]
fn top_level_modules_have_no_import_cycle() {
    let cycles = find_cycles(&build_top_level_graph());
    assert!(cycles.is_empty(), "import cycles: {cycles:#?}");
}

#[test]
fn files_of_engine_job_and_manifest_have_no_import_cycle() {
    let mut graph = build_graph(&read_modules());
    graph.retain(|module, _| matches!(get_top_level_name(module).as_str(), "engine" | "job" | "manifest"));
    let cycles = find_cycles(&graph);
    assert!(cycles.is_empty(), "import cycles: {cycles:#?}");
}

#[test]
fn documented_imports_match_the_code() {
    let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/architecture.md")).unwrap();
    let mut mismatches = Vec::new();
    for (module, imports) in build_top_level_graph() {
        let names: Vec<_> = imports.iter().map(|import| format!("`{import}`")).collect();
        let last_cell = format!("| {} |", if names.is_empty() { "none".to_owned() } else { names.join(", ") });
        let first_cell = format!("| `{module}` |");
        if !text.lines().any(|line| line.starts_with(&first_cell) && line.ends_with(&last_cell)) {
            mismatches.push(format!("{first_cell} ... {last_cell}"));
        }
    }
    assert!(mismatches.is_empty(), "docs/architecture.md lacks these rows:\n{}", mismatches.join("\n"));
}

#[test]
fn cycle_through_grouped_import_and_re_export_is_found() {
    let files = [
        ("a", "mod b;\nmod c;\npub use c::{Item, Other};"),
        ("a::b", "use crate::a::{\n    Item,\n};"),
        ("a::c", "fn run() { super::b::run() }"),
    ];
    let modules = BTreeMap::from(files.map(|(name, code)| (name.to_owned(), code.to_owned())));
    assert_eq!(find_cycles(&build_graph(&modules)), ["a::c -> a::b -> a::c"]);
}
