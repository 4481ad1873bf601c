use anyhow::Result;
use console::{measure_text_width, style};

use crate::terminal;

/// Prints rows in aligned columns, a page at a time, so that a long list needs little memory.
pub struct Table<const COLUMNS: usize> {
    widths: [usize; COLUMNS],
    rows: Vec<[String; COLUMNS]>,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn new(headings: [&str; COLUMNS]) -> Self {
        Self { widths: [0; COLUMNS], rows: vec![headings.map(|heading| style(heading).bold().to_string())] }
    }

    /// Leaves room for cells that are yet to come.
    pub fn with_widths(self, widths: [usize; COLUMNS]) -> Self {
        Self { widths, ..self }
    }

    /// Adds a row, whose cells are safe for a terminal.
    pub fn add(&mut self, row: [String; COLUMNS]) -> Result<()> {
        self.rows.push(row);
        if self.rows.len() >= 1000 { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        if self.rows.is_empty() { Ok(()) } else { terminal::print(self.take_lines().join("\n")) }
    }

    fn take_lines(&mut self) -> Vec<String> {
        for row in &self.rows {
            for (width, cell) in self.widths.iter_mut().zip(row) {
                *width = measure_text_width(cell).max(*width);
            }
        }
        let lines = self.rows.drain(..).map(|row| {
            let mut line = String::new();
            for (index, (cell, width)) in row.iter().zip(self.widths).enumerate() {
                line.push_str(cell);
                if index + 1 < COLUMNS {
                    line.push_str(&" ".repeat(width - measure_text_width(cell) + 2));
                }
            }
            line.trim_end().to_owned()
        });
        lines.collect()
    }
}

#[test]
fn wide_characters_keep_columns_aligned() {
    let mut table = Table { widths: [0; 2], rows: Vec::new() };
    table.add(["注文".into(), "a".into()]).unwrap();
    table.add(["x".into(), "b".into()]).unwrap();
    assert_eq!(table.take_lines(), ["注文  a", "x     b"]);
}
