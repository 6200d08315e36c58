//! The tables as the rows of one spreadsheet.

use super::{EffectTable, Effects};
use crate::text::exact;

impl Effects {
    /// A header, and then a row of text for each base, bound and cell. Columns that no row uses are left out.
    pub fn records(&self) -> Vec<Vec<String>> {
        let header = [
            "output",
            "feature",
            "band",
            "above",
            "up_to",
            "feature_2",
            "band_2",
            "above_2",
            "up_to_2",
            "effect",
            "relativity",
            "weight",
        ];
        let mut records = vec![header.map(String::from).to_vec()];
        let names = if self.model.outputs() > 1 { self.model.output_names() } else { vec![String::new()] };
        for (output, name) in names.iter().enumerate() {
            let mut add = |[first, second]: [[String; 4]; 2], effect: f64, weight: Option<f64>| {
                let numbers = [Some(effect), self.relativity(output, effect), weight];
                let numbers = numbers.map(|number| number.map_or_else(String::new, exact));
                records.push([name.clone()].into_iter().chain(first).chain(second).chain(numbers).collect());
            };
            let (low, high) = self.model.bounds(output);
            for (label, score) in
                [("base", self.bases[output]), ("least score", low), ("greatest score", high)]
            {
                if score.is_finite() {
                    add([["", label, "", ""].map(String::from), Default::default()], score, None);
                }
            }
            for table in self.tables.iter().filter(|table| table.output == output) {
                let [rows, columns] = [0, 1].map(|axis| self.band_fields(table, axis));
                for ((row, column), &effect) in table.effects.indexed_iter() {
                    let weight = table.weights.as_ref().map(|weights| weights[[row, column]]);
                    add([rows[row].clone(), columns[column].clone()], effect, weight);
                }
            }
        }
        let is_used = |column: usize| records[1..].iter().any(|record| !record[column].is_empty());
        let kept: Vec<usize> = (0..header.len()).filter(|&column| is_used(column)).collect();
        let narrowed =
            |mut record: Vec<String>| kept.iter().map(|&at| std::mem::take(&mut record[at])).collect();
        records.into_iter().map(narrowed).collect()
    }

    /// The feature, the label and the two ends of each band along one axis of a table.
    fn band_fields(&self, table: &EffectTable, axis: usize) -> Vec<[String; 4]> {
        let Some(&feature) = table.features.get(axis) else { return vec![Default::default()] };
        let info = &self.model.schema().features[feature];
        let end = |end: Option<f64>| end.filter(|end| end.is_finite()).map_or_else(String::new, exact);
        let fields = table.bands[axis].iter().map(|band| {
            let (above, up_to) = band.range.unzip();
            [info.name.clone(), band.label(info), end(above), end(up_to)]
        });
        fields.collect()
    }
}
