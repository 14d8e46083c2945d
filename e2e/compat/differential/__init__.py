"""The same random requests go to etcd and to Quorate, and the answers are compared."""
