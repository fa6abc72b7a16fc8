//! The lines at the foot of the terminal, and their colours.

use std::io::IsTerminal;
use std::sync::OnceLock;

use tracing::level_filters::LevelFilter;

use crate::base::os;
use crate::base::report::{Colour, Footer, Line, Span};

static USES_COLOURS: OnceLock<bool> = OnceLock::new();

/// A footer that is redrawn only when its lines change.
pub struct View {
    show: Box<dyn FnMut(Vec<Line>) + Send>,
    shown: Vec<Line>,
}

impl View {
    /// Returns a view on stderr, unless that can't show one or the user has asked for quiet.
    pub fn open() -> Option<Self> {
        let is_wanted = std::io::stderr().is_terminal()
            && os::terminal_obeys_escapes()
            && LevelFilter::current() >= LevelFilter::INFO;
        if !is_wanted {
            return None;
        }
        let footer = Footer::new();
        Some(Self::new(move |lines| footer.set(lines)))
    }

    pub fn new(show: impl FnMut(Vec<Line>) + Send + 'static) -> Self {
        Self { show: Box::new(show), shown: Vec::new() }
    }

    pub fn draw(&mut self, lines: Vec<Line>) {
        if lines != self.shown {
            (self.show)(lines.clone());
            self.shown = lines;
        }
    }

    /// Makes the next drawing happen even if its lines are the same.
    pub fn invalidate(&mut self) {
        self.shown.clear();
    }
}

/// Turns colours on or off, whatever `NO_COLOR` says. It must come before anything is drawn.
pub fn choose_colours(is_on: bool) {
    USES_COLOURS.get_or_init(|| is_on);
}

/// Makes a piece of a line, which has its colour only if colours are on.
pub fn span(text: impl Into<String>, colour: Option<Colour>) -> Span {
    let uses_colours = *USES_COLOURS.get_or_init(|| os::variable("NO_COLOR").is_none());
    Span { text: text.into(), colour: if uses_colours { colour } else { None } }
}
