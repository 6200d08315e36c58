//! Losses written as values, and a catalogue of them.
