//! Read: ranges, notebooks, PDFs and large images.

use std::os::unix::fs::PermissionsExt;

use base64::Engine;

use super::*;

/// The number of the last line that a result shows.
fn last_line(result: &str) -> usize {
    let numbers = result
        .lines()
        .filter_map(|line| line.split_once('\t')?.0.parse().ok());
    numbers.max().unwrap()
}

/// How far a Read of a file of `lines` lines gets, in a window of 40k tokens.
fn lines_shown(lines: usize, limit: Option<usize>) -> usize {
    let world = World::new();
    world.write("f.txt", filler("f", lines));
    world.script([call("Read", json!({"file_path": "f.txt", "limit": limit}))]);
    world.ask("go", &["--context-window", "40k"]);
    last_line(&world.last().results()[0])
}

#[test]
fn a_range_longer_than_a_page_is_honoured_and_a_few_last_lines_are_not_left() {
    let page = lines_shown(5000, None);
    assert!(page < 1000, "{page}");
    assert_eq!(lines_shown(5000, Some(page * 3 / 2)), page * 3 / 2);
    assert_eq!(lines_shown(page + 10, None), page + 10);
}

#[test]
fn a_file_just_over_the_default_length_is_read_whole() {
    let world = World::new();
    world
        .write("short.txt", "x\n".repeat(2010))
        .write("long.txt", "x\n".repeat(3000));
    let results = results(&world, [read("short.txt"), read("long.txt")]);
    assert_eq!(last_line(&results[0]), 2010);
    assert_has(
        &results[1],
        "(Lines 1-2000 of 3000. Continue with offset=2001.)",
    );
}

#[test]
fn a_notebook_is_read_as_cells_and_a_broken_one_as_text() {
    let world = World::new();
    let notebook = json!({"cells": [
        {"cell_type": "markdown", "source": "# Title"},
        {"cell_type": "code", "source": ["x = 1\n", "plot(x)"], "outputs": [
            {"data": {"text/plain": ["<Figure>"], "image/png": "AAAA"}},
            {"traceback": ["\u{1b}[31mNameError\u{1b}[0m"]},
        ]},
    ]});
    world
        .write("a.ipynb", format!("\u{feff}{notebook:#}"))
        .write("b.ipynb", "{\"cells\": [\n");
    let results = results(&world, [read("a.ipynb"), read("b.ipynb")]);
    let cells = "1\t[cell 1: markdown]\n2\t# Title\n3\t[cell 2: code]\n4\tx = 1\n5\tplot(x)\n\
                 6\t[output]\n7\t<Figure>\n8\t(image/png is not shown)\n9\t[output]\n10\tNameError\n";
    assert_eq!(results, [cells, "1\t{\"cells\": [\n"]);
}

/// Reads a PDF with only the programs in the repository's `bin` on the path.
fn read_pdf(world: &World) -> String {
    world.write("a.pdf", "%PDF-1.7\n").script([read("a.pdf")]);
    let mut command = world.command(&["-p", "go"]);
    Run::from(
        command
            .env("PATH", world.repo.join("bin"))
            .output()
            .unwrap(),
    )
    .ok();
    world.last().results().remove(0)
}

#[test]
fn a_pdf_is_read_through_pdftotext_page_by_page() {
    let world = World::new();
    world.write("bin/pdftotext", "#!/bin/sh\nprintf 'one\\n\\ftwo\\n\\f'\n");
    let executable = std::fs::Permissions::from_mode(0o755);
    std::fs::set_permissions(world.repo.join("bin/pdftotext"), executable).unwrap();
    assert_eq!(
        read_pdf(&world),
        "1\t[page 1]\n2\tone\n3\t[page 2]\n4\ttwo\n"
    );
}

#[test]
fn without_pdftotext_the_error_says_what_to_install() {
    assert_has(&read_pdf(&World::new()), "needs pdftotext");
}

#[test]
fn a_large_image_is_scaled_down_and_keeps_its_shape() {
    let world = World::new();
    image::GrayImage::new(10_000, 50)
        .save(world.repo.join("wide.png"))
        .unwrap();
    assert_has(&results(&world, [read("wide.png")])[0], "2000x10 pixels");
    let record = &world.records("result")[0];
    let data = record["images"][0]["data"].as_str().unwrap();
    let bytes = base64::engine::general_purpose::STANDARD
        .decode(data)
        .unwrap();
    assert_eq!(image::load_from_memory(&bytes).unwrap().width(), 2000);
}

#[test]
fn a_long_output_does_not_bury_the_cells_after_it() {
    let world = World::new();
    let notebook = json!({"cells": [
        {"source": "train()", "outputs": [{"text": filler("epoch", 5000)}]},
        {"source": "report()", "outputs": [{"ename": "Oops", "evalue": "bad", "traceback": []}]},
    ]});
    world.write("a.ipynb", notebook.to_string());
    let result = results(&world, [read("a.ipynb")]).remove(0);
    assert_has(&result, "4950 lines are not shown");
    assert_has(&result, "Oops: bad");
}
