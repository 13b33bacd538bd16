//! `c.rs`: the functions that the header declares.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::interface::{Interface, Port};
use crate::rust::{Module, ident};

/// The static that has a source's, a task's or a sink's handle.
fn handle(part: &str, name: &Ident) -> Ident {
    ident(&format!("{part}_{name}").to_uppercase())
}

fn exported(name: String, rest: TokenStream) -> TokenStream {
    let name = ident(&name);
    quote!(#[unsafe(no_mangle)] extern "C" fn #name #rest)
}

fn of_source(interface: &Interface, Port { name, ty, is_timed, .. }: &Port) -> Vec<TokenStream> {
    let (handle, ty) = (handle("source", name), quote!(ports::#ty));
    let export = |verb: &str, rest| exported(interface.function(verb, name), rest);
    let pushed = |call: TokenStream, count: TokenStream| quote!(#handle.with(|input| input.#call).unwrap_or_else(|| c::refused(#count)));
    if *is_timed {
        let body = pushed(quote!(push(time_ns, *tuple)), quote!(1));
        return vec![export("push", quote!((time_ns: i64, tuple: &#ty) -> bool { #body }))];
    }
    let (one, all) =
        (pushed(quote!(push(*tuple)), quote!(1)), pushed(quote!(push_all(tuples)), quote!(count)));
    let many = ident(&interface.function("pushall", name));
    vec![
        export("push", quote!((tuple: &#ty) -> bool { #one })),
        quote! {
            /// # Safety
            /// `first` points at `count` tuples, as the header asks.
            #[unsafe(no_mangle)]
            unsafe extern "C" fn #many(first: *const #ty, count: usize) -> usize {
                let tuples = unsafe { c::rows(first, count) };
                #all
            }
        },
        export(
            "skip",
            quote!((count: u32) { #handle.with(|input| input.skip(count)).unwrap_or_else(|| c::refused(count as usize)) }),
        ),
    ]
}

pub fn functions(interface: &Interface) -> Vec<TokenStream> {
    let Interface { prefix, sources, sinks, tasks } = interface;
    let inputs = sources.iter().map(|Port { name, ty, is_timed, .. }| {
        let end = ident(if *is_timed { "TimedInput" } else { "Input" });
        ("source", name, quote!(qsc_bare::#end<ports::#ty>))
    });
    let outputs =
        sinks.iter().map(|Port { name, ty, .. }| ("sink", name, quote!(qsc_bare::Output<ports::#ty>)));
    let parts =
        inputs.chain(tasks.iter().map(|task| ("task", &task.name, quote!(qsc_bare::Task)))).chain(outputs);
    let (statics, settings): (Vec<_>, Vec<_>) = parts
        .map(|(part, name, ty)| {
            let (handle, group) = (handle(part, name), ident(&format!("{part}s")));
            (
                quote!(static #handle: c::Handle<#ty> = c::Handle::new();),
                quote!(#handle.set(plan.#group.#name);),
            )
        })
        .unzip();
    let start =
        quote!(() -> bool { let Some(plan) = crate::start() else { return false }; #(#settings)* true });
    let mut items = vec![quote!(#(#statics)*), exported(format!("{prefix}_start"), start)];
    items.extend(sources.iter().flat_map(|port| of_source(interface, port)));
    items.extend(tasks.iter().map(|task| {
        let handle = handle("task", &task.name);
        let rest = quote!((now_ns: i64) -> bool { #handle.with(|task| task.run(now_ns)).unwrap_or(false) });
        exported(interface.function("run", &task.name), rest)
    }));
    items.extend(sinks.iter().map(|Port { name, ty, .. }| {
        let handle = handle("sink", name);
        let body =
            quote!(#handle.with(|output| output.take()).flatten().map(|taken| result.write(taken)).is_some());
        exported(
            interface.function("take", name),
            quote!((result: &mut MaybeUninit<ports::#ty>) -> bool { #body }),
        )
    }));
    let counts = quote!((counts: &mut MaybeUninit<qsc_bare::Counts>) -> bool { counts.write(qsc_bare::counts()).has_breach() });
    items.push(exported(format!("{prefix}_counts"), counts));
    items.push(exported(format!("{prefix}_stop"), quote!((end_ns: i64) { qsc_bare::stop(end_ns) })));
    items
}

/// The `items`, and a handler of panics.
pub fn module(mut items: Vec<TokenStream>) -> Module {
    items.push(quote! {
        /// No value in the data comes here. Sizes that contradict each other do, at the start.
        #[panic_handler]
        fn panic(_: &PanicInfo) -> ! { c::trap() }
    });
    // On Linux, Rust's `core` names the routine that would unwind. Nothing calls it, and that of another library wins.
    items.push(quote! {
        #[cfg(target_os = "linux")]
        core::arch::global_asm!(".weak rust_eh_personality", "rust_eh_personality:");
    });
    Module::new(quote!(#![doc = " The functions of the C header."]), items)
        .importing(quote!(core::mem), ["MaybeUninit"])
        .importing(quote!(core::panic), ["PanicInfo"])
        .importing(quote!(qsc_bare), ["c"])
        .importing(quote!(crate), ["ports"])
}
