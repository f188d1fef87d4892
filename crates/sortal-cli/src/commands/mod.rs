pub mod embed;
pub mod evaluate;
pub mod inspect;
pub mod predict;
pub mod train;
