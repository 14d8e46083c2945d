"""The same random requests go to etcd and to Quorate, and the responses are compared."""
