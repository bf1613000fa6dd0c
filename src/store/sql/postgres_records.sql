CREATE TABLE IF NOT EXISTS rimeid_records (
    namespace VARCHAR(128) NOT NULL,
    name      VARCHAR(128) NOT NULL,
    version   BIGINT       NOT NULL,
    value     TEXT         NOT NULL,
    PRIMARY KEY (namespace, name)
);
