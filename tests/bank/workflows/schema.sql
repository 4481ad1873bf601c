-- No key forbids a repeated entry or receipt, so that one would show.
create table accounts (id text primary key, balance bigint not null check (balance >= 0));
create table entries (transfer text not null, kind text not null, amount bigint not null);
create table receipts (receiver text not null, place bigint not null, sender text not null, n bigint not null);
insert into accounts values ('payer-0', 999900), ('payer-1', 100), ('payee-0', 0), ('payee-1', 0);
