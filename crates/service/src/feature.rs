//! The `feature!` macro, which declares a feature's struct, dependencies and state.

/// Declares a feature: a struct with the features that it `uses`, and the state that it owns.
///
/// ```ignore
/// feature! {
///     pub struct Search uses (tables: Tables) {
///         cache: Cache,                           // starts as `Default::default()`
///         permits: Semaphore = Semaphore::new(4),
///     }
/// }
/// ```
///
/// `Search::new(&runtime, &tables)` makes one. Each field is in an `Arc`, so a clone shares its state and can be moved
/// into a task. It dereferences to [`Runtime`](crate::runtime::Runtime), for `self.store` and `self.moment()`.
macro_rules! feature {
    (pub struct $name:ident uses ($($used:ident: $feature:ty),*) {
        $($(#[$doc:meta])* $vis:vis $field:ident: $state:ty $(= $initial:expr)?,)*
    }) => {
        #[derive(Clone)]
        pub struct $name {
            runtime: std::sync::Arc<crate::runtime::Runtime>,
            $($used: std::sync::Arc<$feature>,)*
            $($(#[$doc])* $vis $field: std::sync::Arc<$state>,)*
        }

        impl $name {
            #[allow(clippy::too_many_arguments)]
            pub(crate) fn new(
                runtime: &std::sync::Arc<crate::runtime::Runtime>,
                $($used: &std::sync::Arc<$feature>),*
            ) -> std::sync::Arc<Self> {
                Self { runtime: runtime.clone(), $($used: $used.clone(),)* $($field: feature!(@state $($initial)?),)* }.into()
            }
        }

        impl std::ops::Deref for $name {
            type Target = crate::runtime::Runtime;

            fn deref(&self) -> &Self::Target {
                &self.runtime
            }
        }
    };
    (@state) => { Default::default() };
    (@state $initial:expr) => { std::sync::Arc::new($initial) };
}
