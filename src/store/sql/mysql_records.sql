CREATE TABLE IF NOT EXISTS rimeid_records (
    namespace VARBINARY(512)  NOT NULL,
    name      VARBINARY(512)  NOT NULL,
    version   BIGINT          NOT NULL,
    value     VARBINARY(1024) NOT NULL,
    PRIMARY KEY (namespace, name)
) ENGINE = InnoDB;
