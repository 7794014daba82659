//! Splitting HCL into just enough tokens to tell blocks and attributes apart.
//!
//! The lexer knows comments, strings, heredocs and brackets, and nothing of expressions. So no operator
//! or function, present or future, can confuse the lexer. The lexer does not recurse.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Word(&'a str),
    /// What is between the quotes, as it is written.
    Quoted(&'a str),
    Open(char),
    Close,
    Equals,
    Newline,
    /// A heredoc, an operator or any other punctuation.
    Other,
    /// A string, heredoc or comment that never ends.
    Unterminated,
}

/// What a position inside a string or heredoc is enclosed by.
enum Scope<'a> {
    Quotes,
    Heredoc {
        marker: &'a str,
    },
    /// An interpolation, or an object within one.
    Braces,
}

pub struct Lexer<'a> {
    rest: &'a str,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text.trim_start_matches('\u{feff}') }
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).inspect(|rest| self.rest = rest).is_some()
    }

    fn take_char(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        chars.next().inspect(|_| self.rest = chars.as_str())
    }

    fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !test(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// Skips spaces and comments, but no line's end. `None` if a comment never ends.
    fn skip_blanks(&mut self) -> Option<()> {
        loop {
            self.take_while(|c| matches!(c, ' ' | '\t' | '\r'));
            if self.eat("/*") {
                self.rest = self.rest.split_once("*/")?.1;
            } else if self.eat("#") || self.eat("//") {
                self.take_while(|c| c != '\n');
            } else {
                return Some(());
            }
        }
    }

    /// Takes the opening of a string or a heredoc, if one comes next.
    fn open_template(&mut self) -> Option<Scope<'a>> {
        if self.eat("\"") {
            return Some(Scope::Quotes);
        }
        let opened = self.eat("<<-") || self.eat("<<");
        opened.then(|| Scope::Heredoc { marker: self.take_while(is_word) })
    }

    /// Skips to the end of a string or heredoc, including nested ones. `None` if the end is missing.
    fn skip_template(&mut self, outermost: Scope<'a>) -> Option<()> {
        let mut scopes = vec![outermost];
        while let Some(scope) = scopes.last() {
            let has_ended = match scope {
                Scope::Braces => {
                    self.skip_blanks()?;
                    if let Some(nested) = self.open_template().or_else(|| self.open_braces()) {
                        scopes.push(nested);
                        continue;
                    }
                    self.take_char()? == '}'
                }
                _ if self.eat("$${") || self.eat("%%{") => false,
                _ if self.eat("${") || self.eat("%{") => {
                    scopes.push(Scope::Braces);
                    continue;
                }
                Scope::Quotes if self.eat("\\") => self.take_char().map(|_| false)?,
                Scope::Quotes => self.take_char().filter(|c| *c != '\n')? == '"',
                Scope::Heredoc { marker } => self.take_char()? == '\n' && self.eat_line(marker),
            };
            if has_ended {
                scopes.pop();
            }
        }
        Some(())
    }

    fn open_braces(&mut self) -> Option<Scope<'a>> {
        self.eat("{").then_some(Scope::Braces)
    }

    /// Takes the rest of the line, without the line break, if the rest is only `marker`.
    fn eat_line(&mut self, marker: &str) -> bool {
        let line = self.rest.split('\n').next().unwrap_or_default();
        line.trim() == marker && self.eat(line)
    }

    fn give_up(&mut self) -> Token<'a> {
        self.rest = "";
        Token::Unterminated
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        if self.skip_blanks().is_none() {
            return Some(self.give_up());
        }
        let start = self.rest;
        if let Some(template) = self.open_template() {
            if self.skip_template(template).is_none() {
                return Some(self.give_up());
            }
            let whole = &start[..start.len() - self.rest.len()];
            let quoted = whole.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
            return Some(quoted.map_or(Token::Other, Token::Quoted));
        }
        match self.take_while(is_word) {
            "" => self.take_char().map(punctuation),
            word => Some(Token::Word(word)),
        }
    }
}

fn is_word(c: char) -> bool {
    !c.is_ascii() || c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

fn punctuation<'a>(c: char) -> Token<'a> {
    match c {
        '{' | '[' | '(' => Token::Open(c),
        '}' | ']' | ')' => Token::Close,
        '=' => Token::Equals,
        '\n' => Token::Newline,
        _ => Token::Other,
    }
}
