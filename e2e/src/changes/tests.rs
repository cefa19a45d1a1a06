use super::*;

#[test]
fn the_docs_show_exactly_this_table() {
    let (bad, harmless) = (bad(&Site::default()), harmless(&Site::default()));
    assert!(bad.len() >= 15 && harmless.len() >= 10);
    let row = |change: &Change| {
        let verdict = change.gate.map_or("passes".to_owned(), |gate| format!("stopped by `{gate}`"));
        format!("| {} | {verdict} |\n", change.what)
    };
    let table: String = bad.iter().chain(&harmless).map(row).collect();
    let docs = include_str!("../../../docs/gates.md").to_owned() + "\n";
    assert!(docs.contains(&format!("|---|---|\n{table}\n")), "docs/gates.md should have these rows:\n{table}");
}
