//! The command line, the config file, the library and the manual.

mod command_line;
mod config;
mod found_config;
mod library;
mod manual;
